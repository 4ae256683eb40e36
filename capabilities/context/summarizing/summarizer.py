"""One chat completion from the operator's endpoint.

A failure names its kind and its status only. The endpoint's own words may quote the key.
"""

import json
import re
from collections.abc import Callable
from time import monotonic, sleep
from typing import NamedTuple

import msgspec

from ..message_types import FitFallback, FitFallbackReason, Message
from ..settings import SummarizerSettings

_FIRST_PAUSE_SECONDS = 0.25
_PAUSE_SLICE_SECONDS = 0.1
_MOST_ANSWER_BYTES = 4_000_000
_WORTH_RETRYING = (408, 429, 500, 502, 503, 504, 529)
_REASONING_START = re.compile(r"\s*(<think(ing)?>|\[THINK\])")
_REASONING_END = re.compile(r"</think(?:ing)?>|\[/THINK\]")
_REMEDIES = {
    401: "check MAJORDOMUS_CONTEXT_SUMMARIZER_API_KEY",
    403: "check MAJORDOMUS_CONTEXT_SUMMARIZER_API_KEY",
    429: "try again later",
}


class NoSummary(Exception):
    """There is no summary, so `truncate` runs instead."""

    def __init__(self, reason: FitFallbackReason, detail: str) -> None:
        super().__init__(detail)
        self.fallback = FitFallback(reason, detail)


class WindowExceeded(NoSummary):
    """The endpoint says that the prompt is too long for it."""


class _HttpReply(NamedTuple):
    status: int
    body: bytes
    retry_after: float


class _AnswerPart(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Answer(msgspec.Struct):
    content: str | list[_AnswerPart] | None = None


class _Choice(msgspec.Struct):
    message: _Answer


class _Completion(msgspec.Struct):
    choices: list[_Choice]


def complete(
    prompt: list[Message],
    max_tokens: int,
    settings: SummarizerSettings,
    deadline: float,
    check_cancelled: Callable[[], None],
) -> str:
    """The answer's text, or `NoSummary` once the retries or the time are used up."""
    request: dict[str, object] = {"messages": prompt, "max_tokens": max_tokens}
    if settings.model:
        request["model"] = settings.model
    retries, pause = settings.retries, _FIRST_PAUSE_SECONDS
    while True:
        check_cancelled()
        reply = _post(request, settings, deadline)
        if reply and reply.status == 200:
            return _text(reply.body)
        # OpenAI's reasoning models know the limit only by its newer name; other servers by the old.
        if reply and b"max_completion_tokens" in reply.body and "max_tokens" in request:
            request["max_completion_tokens"] = request.pop("max_tokens")
            continue
        resume = monotonic() + max(pause, reply.retry_after if reply else 0)
        if not retries or resume >= deadline or (reply and reply.status not in _WORTH_RETRYING):
            raise _failure(reply)
        while monotonic() < resume:
            check_cancelled()
            sleep(_PAUSE_SLICE_SECONDS)
        retries, pause = retries - 1, pause * 2


def _post(
    request: dict[str, object], settings: SummarizerSettings, deadline: float
) -> _HttpReply | None:
    """The endpoint's reply, or None if it gave none."""
    import httpx

    url = f"{(settings.url or '').rstrip('/').removesuffix('/chat/completions')}/chat/completions"
    headers = {"content-type": "application/json"}
    if key := (settings.api_key or "").strip():
        headers["authorization"] = f"Bearer {key}"
    seconds = deadline - monotonic()
    if seconds <= 0:
        raise _timeout(settings)
    content = json.dumps(request).encode()
    try:
        with httpx.stream("POST", url, content=content, headers=headers, timeout=seconds) as reply:
            body = bytearray()
            # httpx times each read, so an answer that trickles needs a check of its own.
            for data in reply.iter_bytes():
                body += data
                if monotonic() > deadline:
                    raise _timeout(settings)
                if len(body) > _MOST_ANSWER_BYTES:
                    break
    except httpx.TimeoutException:
        raise _timeout(settings) from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError):
        return None
    wait = reply.headers.get("retry-after", "")
    return _HttpReply(reply.status_code, bytes(body), float(wait) if wait.isdecimal() else 0)


def _text(body: bytes) -> str:
    try:
        choices = msgspec.json.decode(body, type=_Completion).choices
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise NoSummary(
            FitFallbackReason.SUMMARIZER_ERROR,
            "the summarizer's answer is no chat completion; check context.summarizer.url",
        ) from None
    if choices and (text := _without_reasoning(choices[0].message.content)):
        return text
    raise NoSummary(
        FitFallbackReason.SUMMARY_EMPTY,
        "the summarizer answered with no text; a reasoning model may have spent its tokens first",
    )


def _without_reasoning(content: str | list[_AnswerPart] | None) -> str:
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type in ("text", "output_text"))
    # A template may open the tag itself, and an answer may run out of tokens before it closes.
    answer = _REASONING_END.split(content or "")[-1]
    return "" if _REASONING_START.match(answer) else answer.strip()


def _timeout(settings: SummarizerSettings) -> NoSummary:
    return NoSummary(
        FitFallbackReason.SUMMARIZER_TIMEOUT,
        f"the summary took over {settings.timeout_seconds:g} s; "
        "raise context.summarizer.timeout_seconds",
    )


def _failure(reply: _HttpReply | None) -> NoSummary:
    if reply is None:
        return NoSummary(
            FitFallbackReason.SUMMARIZER_UNREACHABLE,
            "the summarizer cannot be reached, or hung up; check context.summarizer.url",
        )
    answered = f"the summarizer answered HTTP {reply.status}"
    about_length = any(sign in reply.body.lower() for sign in (b"context", b"too long"))
    if reply.status == 413 or (reply.status == 400 and about_length):
        detail = f"{answered}: the prompt is too long; lower context.summarizer.context_tokens"
        return WindowExceeded(FitFallbackReason.SUMMARIZER_ERROR, detail)
    remedy = _REMEDIES.get(reply.status, "check its log, and context.summarizer.url and .model")
    return NoSummary(FitFallbackReason.SUMMARIZER_ERROR, f"{answered}; {remedy}")

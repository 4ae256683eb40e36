"""An upstream's answer that the prompt is too long. Each server has its own words for it."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from .apis import OVERFLOW_CODE
from .objects import member_at, positive, read_leniently

# Further on, an error may quote the request, and so a user's text.
_SEARCHED_CHARS = 600
_CODES = (OVERFLOW_CODE, "exceed_context_size_error")
# In each, `#` is a number.
_LIMITS = (
    r"maximum (?:context|prompt) length (?:is |of |\()#",  # OpenAI, vLLM, OpenRouter, xAI
    r"prompt is too long: \d+ tokens > #",  # Anthropic
    r"exceed context limit: \d+ \+ \d+ > #",  # Anthropic, with the output limit
    r"exceeds the available context size \(#",  # llama.cpp
    r"input tokens exceed the configured limit of #",  # OpenAI
    r"exceeds the maximum number of tokens allowed \(?#",  # Gemini
    r"longer than the (?:model's context length \(|maximum model length of )#",  # SGLang, vLLM
)
# A server that says "at least #" has stopped counting, so that is no count.
_PROMPTS = (
    r"# in the messages",
    r"(?:resulted in|request has|prompt contains|request contains) # (?:input )?tokens",
    r"(?:too long|context limit): #",
    r"(?:request|input|input token count|input length) \(#",
    r"you requested (?:about )?# tokens(?!.*in the output)",
)
_OUTPUT_COUNTS = (
    r"# in the (?:completion|output)",
    r"you requested # output tokens",
    r"is too large: #",
    r"context limit: \d+ \+ #",
)


class Overflow(NamedTuple):
    """What the answer named, in the upstream's own tokens. If it `counts_output`, the prompt and
    the output limit share the `limit`."""

    limit: int | None
    prompt_tokens: int | None
    counts_output: bool


def read_overflow(answer: Any) -> Overflow | None:
    """`answer` is an error's JSON value, or its text."""
    if isinstance(answer, list) and answer:  # Gemini
        answer = answer[0]
    error = member_at(answer, "error") or answer
    # OpenRouter wraps the error of the provider behind it.
    if isinstance(inner := member_at(error, "metadata", "raw"), str):
        error = member_at(read_leniently(inner.encode(errors="replace")), "error") or inner
    message = error if isinstance(error, str) else member_at(error, "message")
    text = message[:_SEARCHED_CHARS] if isinstance(message, str) else ""
    limit = positive(member_at(error, "n_ctx")) or _number(_LIMITS, text)
    if not limit and not any(member_at(error, name) in _CODES for name in ("code", "type")):
        return None
    prompt = positive(member_at(error, "n_prompt_tokens")) or _number(_PROMPTS, text)
    output = _number(_OUTPUT_COUNTS, text)
    if not prompt and output and (total := _number([r"you requested about # tokens"], text)):
        prompt = positive(total - output)
    return Overflow(limit, prompt, output is not None)


def _number(patterns: Sequence[str], text: str) -> int | None:
    for pattern in patterns:
        spelt = pattern.replace("#", r"\b(\d{1,3}(?:,\d{3}){1,2}|\d{1,10})\b")
        if match := re.search(spelt, text, re.IGNORECASE):
            return positive(int(match[1].replace(",", "")))
    return None

"""The upstream's response, passed on to the caller."""

import asyncio
import html
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, suppress
from typing import Any

import httpx
from litestar import Response
from litestar.response.streaming import ASGIStreamingResponse
from msgspec import Raw

from ..web import EVENT_STREAM, JSON, STREAM_HEADERS
from ..web.endpoint import WebResponse
from .errors import Fault, UpstreamError, report_upstream
from .events import EventRelay, as_event
from .headers import response_headers
from .objects import read_leniently, with_meta
from .upstream import CHECK_URL, Upstream, cut_off, too_long

_PLAIN_TEXT = "text/plain"
_LONGEST_QUOTE = 200
_QUOTED_BYTES = 8192
# After `[DONE]`, reading to the end lets the connection be used again.
_DRAIN_SECONDS = 1


async def relay(
    upstream: Upstream,
    opening: AbstractAsyncContextManager[httpx.Response],
    wants_stream: bool = False,
    meta: Raw | None = None,
) -> WebResponse:
    try:
        async with AsyncExitStack() as held:
            response = await held.enter_async_context(opening)
            chunks = await held.enter_async_context(aclosing(upstream.chunks(response)))
            media_type = _media_type(response)
            is_unlabelled = wants_stream and media_type in ("", _PLAIN_TEXT)
            if response.is_success and (media_type == EVENT_STREAM or is_unlabelled):
                return _streamed(upstream, response, chunks, meta, held.pop_all())
            return await _whole(upstream, response, chunks, wants_stream, meta)
    except UpstreamError as error:
        body = report_upstream(error)
        return Response(body, status_code=error.status, media_type=JSON, headers=error.headers)


def _media_type(response: httpx.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


async def _whole(
    upstream: Upstream,
    response: httpx.Response,
    chunks: AsyncIterator[bytes],
    wants_stream: bool,
    meta: Raw | None,
) -> Response[bytes]:
    body, media_type = bytearray(), _media_type(response)
    async for chunk in chunks:
        body += chunk
        if len(body) > upstream.most_bytes:
            raise too_long(upstream.most_bytes)
    data = bytes(body) if response.is_success else upstream.without_key(bytes(body))
    value = read_leniently(data)
    headers = response_headers(response.headers.raw)
    if response.is_success and isinstance(value, dict | list):
        if wants_stream:
            raise _not_a_stream(value, upstream.without_key(data))
        if meta is not None and isinstance(value, dict):
            data = with_meta(data, value, meta)
    elif not response.is_error or _is_page(media_type, data):
        raise _not_an_answer(response, media_type, upstream.without_key(data))
    kind = JSON if value is not None else _PLAIN_TEXT
    return Response(data, status_code=response.status_code, media_type=kind, headers=headers)


def _streamed(
    upstream: Upstream,
    response: httpx.Response,
    chunks: AsyncGenerator[bytes, None],
    meta: Raw | None,
    held: AsyncExitStack,
) -> WebResponse:
    """`held` keeps the upstream's response open until the stream ends, however it does."""
    events = EventRelay(meta)
    stream = ASGIStreamingResponse(
        iterator=_events(upstream, chunks, events),
        status_code=response.status_code,
        headers=response_headers(response.headers.raw) | STREAM_HEADERS,
    )

    async def respond(scope: Any, receive: Any, send: Any) -> None:
        async with held:
            await stream(scope, receive, send)
            if events.is_done:
                await _drain(chunks)

    return respond


async def _events(
    upstream: Upstream, chunks: AsyncIterator[bytes], events: EventRelay
) -> AsyncIterator[bytes]:
    try:
        async for chunk in chunks:
            if ready := events.feed(chunk):
                yield upstream.without_key(ready) if events.has_failed else ready
            if events.is_done:
                return
            if events.pending_bytes > upstream.most_bytes:
                raise too_long(upstream.most_bytes)
        ready = events.finish()
        yield upstream.without_key(ready) if events.has_failed else ready
        if not events.is_complete:
            raise cut_off()
    except UpstreamError as error:
        yield events.release() + as_event(report_upstream(error))


async def _drain(chunks: AsyncGenerator[bytes, None]) -> None:
    with suppress(TimeoutError, UpstreamError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in chunks:
                pass


def _is_page(media_type: str, data: bytes) -> bool:
    start = data[:_QUOTED_BYTES].lstrip()
    return start.startswith(b"<") or ("html" in media_type and b"</" in start)


def _not_a_stream(value: object, data: bytes) -> UpstreamError:
    """A client that reads events would find none in it, and end with no answer and no error."""
    detail = "the upstream answered a request for a stream with plain JSON"
    quote = _words_of(data) if isinstance(value, dict) and value.get("error") else ""
    return UpstreamError(Fault.INVALID, detail, f"ask without stream, or {CHECK_URL}", quote)


def _not_an_answer(response: httpx.Response, media_type: str, data: bytes) -> UpstreamError:
    status = response.status_code
    if response.is_redirect:
        detail = f"the upstream answered {status}, and the gateway follows no redirect"
        return UpstreamError(Fault.INVALID, detail, CHECK_URL)
    what = "HTML" if _is_page(media_type, data) else "text" if data else "nothing"
    detail = f"the upstream answered {status} with {what} in place of JSON"
    error = UpstreamError(Fault.INVALID, detail, f"if it lasts, {CHECK_URL}", _words_of(data))
    if response.is_error:
        error.status, error.headers = status, response_headers(response.headers.raw)
    return error


def _words_of(data: bytes) -> str:
    """A page's title, or else the start of the text."""
    text = data[:_QUOTED_BYTES].decode(errors="replace")
    if title := re.search(r"<title>([^<]+)", text, re.IGNORECASE):
        text = title[1]
    words = html.unescape(re.sub(r"<[^<>]*>", " ", text)).split()
    return " ".join(words)[:_LONGEST_QUOTE]

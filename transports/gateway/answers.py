"""The upstream's response, passed on to the caller."""

import asyncio
import html
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import httpx
from msgspec import Raw

from ..http.exchange import JSON, Exchange
from .errors import Fault, UpstreamError, report_upstream
from .events import EventRelay, as_event
from .headers import response_headers
from .objects import read_leniently, with_meta
from .upstream import CHECK_URL, Upstream, cut_off, too_long

_EVENT_STREAM = "text/event-stream"
_PLAIN_TEXT = "text/plain"
_LONGEST_QUOTE = 200
_QUOTED_BYTES = 8192
# After `[DONE]`, reading to the end lets the connection be used again.
_DRAIN_SECONDS = 1


async def relay(
    exchange: Exchange,
    upstream: Upstream,
    response: httpx.Response,
    wants_stream: bool = False,
    meta: Raw | None = None,
) -> None:
    """Raises `UpstreamError` only while nothing has been sent."""
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    is_stream = media_type == _EVENT_STREAM or (wants_stream and media_type in ("", _PLAIN_TEXT))
    async with aclosing(upstream.chunks(response)) as chunks:
        if response.is_success and is_stream:
            await _relay_stream(exchange, upstream, response, chunks, meta)
            return
        body = bytearray()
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
    content_type = JSON if value is not None else f"{_PLAIN_TEXT}; charset=utf-8"
    await exchange.respond(response.status_code, data, content_type, headers)


async def _relay_stream(
    exchange: Exchange,
    upstream: Upstream,
    response: httpx.Response,
    chunks: AsyncGenerator[bytes, None],
    meta: Raw | None,
) -> None:
    passed = [each for each in response_headers(response.headers.raw) if each[0] != "cache-control"]
    # The last keeps nginx from holding the stream back.
    own = {"content-type": _EVENT_STREAM, "cache-control": "no-cache", "x-accel-buffering": "no"}
    await exchange.start(response.status_code, [*own.items(), *passed])
    events = EventRelay(meta)
    try:
        async for chunk in chunks:
            ready = events.feed(chunk)
            if events.has_failed:
                ready = upstream.without_key(ready)
            if events.is_done:
                await exchange.end(ready)
                await _drain(chunks)
                return
            if ready:
                await exchange.write(ready)
            if events.pending_bytes > upstream.most_bytes:
                raise too_long(upstream.most_bytes)
        ready = events.finish()
        await exchange.write(upstream.without_key(ready) if events.has_failed else ready)
        if not events.is_complete:
            raise cut_off()
    except UpstreamError as error:
        await exchange.write(events.release() + as_event(report_upstream(error)))
    await exchange.end()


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

"""The upstream's stream, on its way to the caller."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from typing import Any

from msgspec import Raw

from .apis import Api
from .errors import UpstreamError, report_upstream
from .events import EventRelay
from .upstream import Upstream, cut_off, too_long

# The longest that the headers and the opening events wait. What the model says never waits.
_HOLD_SECONDS = 2
# After the last event, reading to the end lets the connection be used again.
_DRAIN_SECONDS = 1


class AnswerStream:
    def __init__(
        self, upstream: Upstream, chunks: AsyncIterator[bytes], api: Api, meta: Raw | None
    ) -> None:
        self._upstream = upstream
        self._chunks = chunks
        self._api = api
        self._relay = EventRelay(meta, api)
        self._parts = self._relayed()
        self._start = bytearray()
        self._reading: asyncio.Task[None] | None = None
        self._is_holding = True

    async def early_error(self) -> Any:
        """The error that the stream has in place of an answer, if it comes soon enough."""
        # A task, since a timeout would cancel the read, and with it the upstream's request.
        self._reading = asyncio.create_task(self._read_start())
        await asyncio.wait([self._reading], timeout=_HOLD_SECONDS)
        self._is_holding = False
        return None if self._relay.has_begun else self._relay.error

    async def events(self) -> AsyncIterator[bytes]:
        if self._reading is not None:
            if start := self._take_start():
                yield start
            await self._reading
            if late := self._take_start():
                yield late
        async for part in self._parts:
            yield part

    async def rest(self) -> bytes:
        """All of a stream that has failed."""
        parts = []
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                async for part in self.events():
                    parts.append(part)
        return b"".join(parts)

    async def drain(self) -> None:
        if self._relay.is_done:
            with suppress(TimeoutError, UpstreamError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    async for _ in self._chunks:
                        pass

    async def aclose(self) -> None:
        if self._reading is not None and self._reading.cancel():
            await asyncio.wait([self._reading])
        await self._parts.aclose()

    async def _read_start(self) -> None:
        async for part in self._parts:
            self._start += part
            is_full = len(self._start) > self._upstream.most_bytes
            if self._relay.has_begun or self._relay.has_failed or is_full or not self._is_holding:
                return

    def _take_start(self) -> bytes:
        start = bytes(self._start)
        self._start.clear()
        return start

    async def _relayed(self) -> AsyncGenerator[bytes, None]:
        relay, upstream = self._relay, self._upstream
        try:
            async for chunk in self._chunks:
                if ready := relay.feed(chunk):
                    yield upstream.without_key(ready) if relay.has_failed else ready
                if relay.is_done:
                    return
                if relay.pending_bytes > upstream.most_bytes:
                    raise too_long(upstream.most_bytes)
            ready = relay.finish()
            yield upstream.without_key(ready) if relay.has_failed else ready
            if not relay.is_complete:
                raise cut_off()
        except UpstreamError as error:
            yield relay.release() + self._api.error_event(report_upstream(error), relay.count)

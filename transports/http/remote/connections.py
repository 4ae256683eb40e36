"""The connections that carry an exchange: a pool for sync code, and one for each event loop."""

import threading
import time
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from typing import Any

import httpx
import msgspec

from majordomus import CapabilityError
from majordomus.extend import Reply

from .exchanges import RemoteExchange

# Less than the server keeps an idle connection, or a command could be sent on one that it closes.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2)
_FAILURES = (CapabilityError, httpx.HTTPError, msgspec.DecodeError, UnicodeError)


class ConnectionPools:
    """Each opens on first use, and again after it was closed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._client: httpx.Client | None = None
        self._by_loop: dict[Any, tuple[httpx.AsyncClient, AsyncGenerator[None, None]]] = {}

    def run(self, exchange: RemoteExchange) -> Generator[list[Reply], None, None]:
        with self._lock:
            client = self._client = self._client or httpx.Client(limits=_LIMITS)
        while True:
            try:
                with closing(client.send(exchange.request, stream=True)) as response:
                    exchange.begin(response)
                    yield from filter(None, map(exchange.feed, response.iter_bytes()))
                yield from filter(None, [exchange.end()])
                return
            except _FAILURES as failure:
                time.sleep(exchange.pause_after(failure))

    async def arun(self, exchange: RemoteExchange) -> AsyncGenerator[list[Reply], None]:
        import asyncio

        client = await self._of_loop(asyncio.get_running_loop())
        while True:
            try:
                async with aclosing(await client.send(exchange.request, stream=True)) as response:
                    exchange.begin(response)
                    async for chunk in response.aiter_bytes():
                        if items := exchange.feed(chunk):
                            yield items
                if last := exchange.end():
                    yield last
                return
            except _FAILURES as failure:
                await asyncio.sleep(exchange.pause_after(failure))

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client:
            client.close()

    async def aclose(self) -> None:
        import asyncio

        self.close()
        if held := self._by_loop.get(asyncio.get_running_loop()):
            await held[1].aclose()

    async def _of_loop(self, loop: object) -> httpx.AsyncClient:
        if loop not in self._by_loop:
            client = httpx.AsyncClient(limits=_LIMITS)
            self._by_loop[loop] = client, self._hold(loop, client)
            await anext(self._by_loop[loop][1])
        return self._by_loop[loop][0]

    async def _hold(self, loop: object, client: httpx.AsyncClient) -> AsyncGenerator[None, None]:
        """A loop that ends closes its generators, and so the connections that only it can use."""
        try:
            yield
        finally:
            del self._by_loop[loop]
            await client.aclose()

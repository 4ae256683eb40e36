"""Cancel a request's task when its client leaves."""

import asyncio
from typing import Any

from .edge import ClientLeft
from .exchange import Endpoint, Exchange

_SWEEP_SECONDS = 0.05


class Departures:
    """Watching a client takes a task, and even a timer is a tenth of a quick call's time. So
    one timer serves all requests, and only those that it finds under way get a watcher."""

    def __init__(self) -> None:
        self._unwatched: dict[Exchange, asyncio.Task[Any]] = {}
        self._watchers: dict[Exchange, asyncio.Task[bool]] = {}
        self._sweeping_on: asyncio.AbstractEventLoop | None = None

    async def run(self, endpoint: Endpoint, exchange: Exchange) -> None:
        """Raises `ClientLeft` if the client did."""
        task = asyncio.current_task()
        assert task is not None
        self._unwatched[exchange] = task
        if self._sweeping_on is not (loop := task.get_loop()):
            self._sweeping_on = loop
            loop.call_later(_SWEEP_SECONDS, self._sweep)
        try:
            await endpoint.handle(exchange)
        except asyncio.CancelledError:
            watcher = self._watchers.get(exchange)
            if watcher and watcher.done() and watcher.result() and task.uncancel() == 0:
                raise ClientLeft from None
            raise
        finally:
            if self._unwatched.pop(exchange, None) is None:
                self._watchers.pop(exchange).cancel()

    def _sweep(self) -> None:
        self._sweeping_on = None
        while self._unwatched:
            exchange, task = self._unwatched.popitem()
            self._watchers[exchange] = task.get_loop().create_task(_watch(exchange, task))


async def _watch(exchange: Exchange, task: "asyncio.Task[Any]") -> bool:
    """Whether it cancelled the task."""
    while (await exchange.receive())["type"] != "http.disconnect":
        pass
    return not exchange.ended and task.cancel()

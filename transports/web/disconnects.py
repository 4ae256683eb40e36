"""Cancel a request's task when its client leaves. litestar does so only for a stream."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from .endpoint import WebRequest, WebResponse

_SWEEP_SECONDS = 0.05


class ClientDisconnected(Exception):
    pass


class DisconnectWatcher:
    """Watching a client takes a task, and even a timer is a tenth of a quick call's time. So
    one timer serves all requests, and only those that it finds under way get a watcher."""

    def __init__(self) -> None:
        self._unwatched: dict[WebRequest, asyncio.Task[Any]] = {}
        self._watchers: dict[WebRequest, asyncio.Task[bool]] = {}
        self._sweeping_on: asyncio.AbstractEventLoop | None = None

    async def run(self, request: WebRequest, answering: Awaitable[WebResponse]) -> WebResponse:
        """Raises `ClientDisconnected` if the client left."""
        task = asyncio.current_task()
        assert task is not None
        self._unwatched[request] = task
        if self._sweeping_on is not (loop := task.get_loop()):
            self._sweeping_on = loop
            loop.call_later(_SWEEP_SECONDS, self._sweep)
        try:
            return await answering
        except asyncio.CancelledError:
            watcher = self._watchers.get(request)
            if watcher and watcher.done() and watcher.result() and task.uncancel() == 0:
                raise ClientDisconnected from None
            raise
        finally:
            if self._unwatched.pop(request, None) is None:
                self._watchers.pop(request).cancel()

    def _sweep(self) -> None:
        self._sweeping_on = None
        while self._unwatched:
            request, task = self._unwatched.popitem()
            self._watchers[request] = task.get_loop().create_task(_watch(request, task))


async def _watch(request: WebRequest, task: "asyncio.Task[Any]") -> bool:
    """Whether it cancelled the task."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    return not request.state.ended and task.cancel()

"""A stream: each item is checked as it is yielded, and goes to a sink or into one list."""

import threading
import types
from collections.abc import Generator
from time import monotonic
from typing import TYPE_CHECKING, Any

from .._call.deadline import Deadline
from .._call.invocation import DIRECT, Reply
from .._errors import TooLarge
from .drivers import Driver, LoopDriver
from .execution import Execution

if TYPE_CHECKING:
    from concurrent.futures import Future

# How far a handler may run ahead of its reader.
_MOST_ITEMS = 256
_MOST_BYTES = 256 * 1024
# A handler that never awaits may keep the event loop this long.
_TURN_SECONDS = 0.01
_END = object()


async def run_stream(items: Any, execution: Execution) -> Reply:
    """The reply has the items only if there is no sink."""
    driver, call, codec = execution.driver, execution.call, execution.capability.item
    gathered = _Gathered(execution)
    sink, deadline, turn_ends = execution.sink or gathered.add, call._deadline, 0.0
    is_async = hasattr(items, "__aiter__")
    items = aiter(items) if is_async else iter(items)
    try:
        while True:
            item = (
                await driver.wait(anext(items, _END), deadline) if is_async else next(items, _END)
            )
            if item is _END:
                return gathered.reply()
            reply = Reply.of(item, codec)
            reply.headers = call._headers
            await sink(reply, driver, deadline)
            deadline.check()
            if isinstance(driver, LoopDriver) and monotonic() > turn_ends:
                await driver.give_way()
                turn_ends = monotonic() + _TURN_SECONDS
    finally:
        if hasattr(items, "aclose"):
            await driver.wait(items.aclose(), Deadline())
        elif hasattr(items, "close"):
            items.close()


class _Gathered:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._values: list[Any] = []
        self._body = bytearray()

    async def add(self, item: Reply, *_: object) -> None:
        call, most = self._execution.call, self._execution.runtime._limits.body_bytes
        self._values.append(item.value)
        self._body += b"," + item.body
        if len(self._body) > most and call.transport != DIRECT:
            raise TooLarge(
                f"the items of {call.capability.id} are over the limit of {most:,} bytes",
                remedy="ask for fewer, read them as a stream, or raise limits.body_bytes",
            )
        if call._listener is not None and not call._has_reported:
            call._listener(len(self._values), None, None)

    def reply(self) -> Reply:
        return Reply(self._values, b"[" + self._body[1:] + b"]")


@types.coroutine
def suspend_with(item: Reply, *_: object) -> Generator[Reply, None, None]:
    """The sink of a reader on the handler's own thread, who resumes the call for the next item."""
    yield item


class Channel:
    """The sink of a reader on an event loop, for a handler on any loop or thread."""

    def __init__(self) -> None:
        self._items: list[Reply] = []
        self._bytes = 0
        self._has_ended = False
        # Whichever side is waiting, for the channel is either empty or full.
        self._waiter: Future[None] | None = None
        self._lock = threading.Lock()

    async def put(self, item: Reply, driver: Driver, deadline: Deadline) -> None:
        with self._lock:
            self._items.append(item)
            self._bytes += len(item.body)
            own = self._wake(waits=len(self._items) >= _MOST_ITEMS or self._bytes >= _MOST_BYTES)
        if own is not None:
            await driver.join(own, deadline)

    async def take(self, driver: LoopDriver) -> list[Reply]:
        """The items that are ready; none after the last."""
        while True:
            with self._lock:
                items, self._items, self._bytes = self._items, [], 0
                own = self._wake(waits=not items and not self._has_ended)
            if own is None:
                return items
            await driver.join(own, Deadline())

    def end(self) -> None:
        with self._lock:
            self._has_ended = True
            self._wake(waits=False)

    def _wake(self, *, waits: bool) -> "Future[None] | None":
        """Wake the other side. If this one `waits`, gives what it waits for."""
        if self._waiter is not None:
            self._waiter.set_result(None)
            self._waiter = None
        if waits:
            from concurrent.futures import Future

            self._waiter = Future()
        return self._waiter

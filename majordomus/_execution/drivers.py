"""The two ways to wait. A step is a coroutine that waits only through its driver, so the same
step serves a sync caller, who needs no event loop, and an async one."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

from .._call.deadline import Deadline

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

T = TypeVar("T")

_POLL_SECONDS = 0.05


class LoopDriver:
    """For a call on an event loop, which nothing may hold up.

    A timer would be a tenth of a quick call's time. So the calls of a loop share one, and only
    those that it finds still under way get their own.
    """

    def __init__(self) -> None:
        self._unarmed: WeakKeyDictionary[Any, dict[asyncio.Timeout, Deadline]] = WeakKeyDictionary()

    async def blocking(self, function: Callable[..., T], *arguments: Any) -> T:
        import asyncio

        return await asyncio.to_thread(function, *arguments)

    async def wait(self, awaitable: Awaitable[T], _: Deadline) -> T:
        return await awaitable

    async def join(self, future: Future[T], _: Deadline) -> T:
        """The result of a future that others wait for too."""
        import asyncio

        return await asyncio.shield(asyncio.wrap_future(future))

    async def give_way(self) -> None:
        import asyncio

        await asyncio.sleep(0)

    async def within(self, deadline: Deadline, work: Awaitable[T]) -> T:
        import asyncio

        loop, seconds = asyncio.get_running_loop(), deadline.seconds_left
        limit = asyncio.timeout(seconds if seconds < _POLL_SECONDS else None)
        if loop not in self._unarmed:
            self._unarmed[loop] = {}
            loop.call_later(_POLL_SECONDS, self._arm, loop)
        unarmed = self._unarmed[loop]
        try:
            async with limit:
                if _POLL_SECONDS <= seconds < math.inf:
                    unarmed[limit] = deadline
                return await work
        except Exception:
            if limit.expired():
                raise deadline.timed_out() from None
            raise
        finally:
            unarmed.pop(limit, None)
            deadline.cancel()  # for a handler that is still running on its thread

    def _arm(self, loop: asyncio.AbstractEventLoop) -> None:
        for limit, deadline in self._unarmed.pop(loop).items():
            limit.reschedule(loop.time() + deadline.seconds_left)


class ThreadDriver:
    """For a call on a thread of its own, which may block. None of its methods ever suspends.

    `loop` gives the event loop on which to run what must be awaited.
    """

    def __init__(self, loop: Callable[[], asyncio.AbstractEventLoop]) -> None:
        self._loop = loop

    def drive(self, steps: Coroutine[Any, Any, T]) -> T:
        try:
            steps.send(None)
        except StopIteration as done:
            result: T = done.value
            return result
        steps.close()
        raise RuntimeError("a step waited for something without asking its driver")

    async def blocking(self, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments)

    async def wait(self, awaitable: Awaitable[T], deadline: Deadline) -> T:
        import asyncio

        future = asyncio.run_coroutine_threadsafe(_awaited(awaitable), self._loop())
        try:
            return await self.join(future, deadline)
        finally:
            future.cancel()

    async def join(self, future: Future[T], deadline: Deadline) -> T:
        from concurrent.futures import wait

        while not wait([future], _POLL_SECONDS).done:
            deadline.check()
        return future.result()

    async def within(self, _: Deadline, work: Awaitable[T]) -> T:
        """Nothing can interrupt a thread, so here the handler looks at its deadline itself."""
        return await work


Driver = LoopDriver | ThreadDriver


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable

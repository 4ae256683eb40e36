"""Threads for async callers, and an event loop for sync ones."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 30


async def off_loop(blocks: bool, function: Callable[..., T], *arguments: Any) -> T:
    """Call a function, on a thread if it would hold up the loop."""
    return await asyncio.to_thread(function, *arguments) if blocks else function(*arguments)


class Lane:
    """Worker threads for one capability's `def` handler.

    A hop costs half of what `run_in_executor` does, and the threads are daemons, so a handler
    that ignores its cancellation cannot keep the process alive.
    """

    def __init__(self, name: str, threads: int) -> None:
        self._name = name
        self._most = threads
        self._threads = 0
        self._pending = 0
        self._jobs: SimpleQueue[tuple[Any, ...]] = SimpleQueue()
        self._lock = threading.Lock()

    def submit(self, function: Callable[..., T], *arguments: Any) -> "asyncio.Future[T]":
        future = asyncio.get_running_loop().create_future()
        with self._lock:
            self._pending += 1
            if self._threads < min(self._pending, self._most):
                self._threads += 1
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
        self._jobs.put((future, contextvars.copy_context(), function, arguments))
        return future

    def _work(self) -> None:
        while True:
            try:
                self._run(*self._jobs.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._lock:
                    if self._threads > self._pending:
                        self._threads -= 1
                        return

    def _run(
        self,
        future: "asyncio.Future[Any]",
        context: contextvars.Context,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
    ) -> None:
        try:
            outcome = future.set_result, context.run(function, *arguments)
        except BaseException as error:
            outcome = future.set_exception, error
        with self._lock:
            self._pending -= 1
        with suppress(RuntimeError):  # the caller's loop has closed
            future.get_loop().call_soon_threadsafe(_settle, future, *outcome)


def _settle(future: "asyncio.Future[Any]", setter: Callable[[Any], None], outcome: Any) -> None:
    if not future.done():
        setter(outcome)


class BackgroundLoop:
    """Runs async handlers for sync callers. It lasts, since a module's state belongs to it."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        self.run(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

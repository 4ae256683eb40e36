"""A call's progress as notifications."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from majordomus.extend import Progress

_PROGRESS_SECONDS = 0.05

Report = Callable[[float, float | None, str | None], Awaitable[None]]


@asynccontextmanager
async def reporting(report: Report) -> AsyncIterator[Callable[[object], None]]:
    """Sends the latest report at intervals, and the last one before the result."""
    latest: list[Progress] = []
    sent = float("-inf")

    def listen(event: object) -> None:
        if isinstance(event, Progress):
            latest[:] = [event]

    async def send() -> None:
        nonlocal sent
        for event in latest[:]:
            if event.done > sent:  # the protocol wants each to be larger than the one before
                sent = event.done
                await report(event.done, event.total, event.message)

    async def keep_sending() -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            await send()

    sender = asyncio.create_task(keep_sending())
    try:
        yield listen
    finally:
        sender.cancel()
    await send()

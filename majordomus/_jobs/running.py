"""One run of a job on a worker: claim its record, watch its handler, and keep the outcome.

This is on the queue's own thread and the handler is not, so docket renews the lease whatever the
handler blocks.
"""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from .._call.invocation import Progress, Reply
from .._call.job_status import JobProgress
from .._errors import CapabilityError, Unavailable, error_to_json
from .records import JobRecord, JobRecords

_log = logging.getLogger("majordomus")

_BEAT_SECONDS = 0.2
# How long a worker that must stop waits for a handler that it has cancelled.
_LAST_SECONDS = 1.0

Listener = Callable[[object], None]
# Sends a job, with its input, down its pipeline.
Perform = Callable[[JobRecord, bytes, Listener], Awaitable[Reply]]


class JobRun:
    def __init__(self, records: JobRecords, job_id: str, attempts: int) -> None:
        self._records = records
        self._id = job_id
        self._attempts = attempts
        self._number = 0
        self._progress: JobProgress | None = None
        self._stop: Future[None] = Future()

    async def run(self, perform: Perform, loop: asyncio.AbstractEventLoop) -> None:
        record = await self._insist(lambda: self._records.update(self._id, self._claim))
        if not record or record.has_ended:
            return
        self._number = record.runs
        input = await self._insist(lambda: self._records.body(self._id)) or b"{}"
        work = asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(self._stoppable(perform, record, input), loop)
        )
        try:
            while not (await asyncio.wait([work], timeout=_BEAT_SECONDS))[0]:
                await self._beat()
        except asyncio.CancelledError:  # the worker is stopping, and docket queues the job again
            self._ask_to_stop()
            await asyncio.wait([work], timeout=_LAST_SECONDS)
            with suppress(Unavailable):
                await self._settle({"state": "queued", "progress": None})
            raise
        await self._insist(lambda: self._settle(*_outcome(work)))

    def _claim(self, record: JobRecord) -> dict[str, Any] | None:
        if record.has_ended:
            return None
        if record.state == "cancelling":
            return {"state": "cancelled"}
        crashes = record.crashes + (record.state == "running")
        if crashes >= self._attempts:
            detail = f"the job's worker died while running it, on each of {crashes} attempts"
            return _failure(
                Unavailable(detail, remedy="see the workers' logs; memory may be short")
            )
        return {"state": "running", "runs": record.runs + 1, "crashes": crashes, "progress": None}

    async def _stoppable(
        self, perform: Perform, record: JobRecord, input: bytes
    ) -> Reply | CapabilityError:
        """Cancelling it from the other loop would not tell when it has really stopped."""
        task: Any = asyncio.current_task()
        self._stop.add_done_callback(lambda _: task.get_loop().call_soon_threadsafe(task.cancel))
        try:
            return await perform(record, input, self._listen)
        except CapabilityError as error:
            return error

    def _listen(self, event: object) -> None:
        if isinstance(event, Progress) and math.isfinite(event.done):
            total = None if event.total is None or not math.isfinite(event.total) else event.total
            text = event.message and str(event.message).encode(errors="replace").decode()
            self._progress = JobProgress(float(event.done), total and float(total), text)

    async def _beat(self) -> None:
        def report(record: JobRecord) -> dict[str, Any] | None:
            is_news = self._owns(record) and record.progress != self._progress
            return {"progress": self._progress} if is_news else None

        with suppress(Unavailable):  # the work goes on while the store is down
            record = await self._records.update(self._id, report)
            if not record or not self._owns(record) or record.state == "cancelling":
                self._ask_to_stop()

    async def _settle(self, fields: dict[str, Any], result: bytes = b"") -> None:
        def change(record: JobRecord) -> dict[str, Any] | None:
            if not self._owns(record):
                return None
            # A result that came before the handler could be stopped is kept.
            is_cancelled = record.state == "cancelling" and fields["state"] != "completed"
            outcome = {"state": "cancelled"} if is_cancelled else fields
            return {"progress": self._progress, **outcome}

        if record := await self._records.update(self._id, change, result):
            _log.info("the job %s of %s is %s", record.id, record.capability, record.state)

    def _owns(self, record: JobRecord) -> bool:
        return record.runs == self._number and not record.has_ended

    def _ask_to_stop(self) -> None:
        if not self._stop.done():
            self._stop.set_result(None)

    async def _insist(self, action: Callable[[], Awaitable[Any]]) -> Any:
        """To docket, an exception would be the end of the job."""
        while True:
            with suppress(Unavailable):
                return await action()
            await asyncio.sleep(1)


def _outcome(work: asyncio.Future[Reply | CapabilityError]) -> tuple[dict[str, Any], bytes]:
    if work.cancelled():
        return _failure(Unavailable("the job was interrupted", remedy="start it again")), b""
    outcome = work.result()
    if isinstance(outcome, CapabilityError):
        return _failure(outcome), b""
    return {"state": "completed", "headers": tuple(outcome.headers)}, outcome.body


def _failure(error: CapabilityError) -> dict[str, Any]:
    return {"state": "failed", "error": error_to_json(error)}

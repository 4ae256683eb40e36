"""docket's queue and its worker. It pickles what it carries, so that is only a job's id."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Container
from contextlib import AsyncExitStack, suppress
from contextvars import Context
from datetime import UTC, datetime, timedelta

from docket import Docket, Worker

from .._config.sections import JobSettings, StoreSettings
from .._errors import Refused, Unavailable
from .records import JobRecords
from .running import JobRun, Perform

_log = logging.getLogger("majordomus")

_TASK = "job"
# A record may come with a large body, which takes longer than store.timeout_seconds allows.
_LEAST_PATIENCE_SECONDS = 5
_PASS_ON = timedelta(seconds=5)


class JobQueue:
    """All of it runs on one event loop. `known` are the ids of the capabilities that are jobs,
    and `home` gives the loop on which their handlers run."""

    def __init__(
        self,
        name: str,
        store: StoreSettings,
        settings: JobSettings,
        known: Container[str],
        perform: Perform,
        home: Callable[[], asyncio.AbstractEventLoop],
    ) -> None:
        url = store.url or f"memory://{secrets.token_hex(8)}"
        self._docket = Docket(
            f"majordomus:jobs:{name}",
            url.replace("valkey", "redis", 1) if url.startswith("valkey") else url,
            execution_ttl=timedelta(0),
        )
        self._docket.register(self._deliver, [_TASK])
        patience = max(store.timeout_seconds, _LEAST_PATIENCE_SECONDS)
        self.records = JobRecords(
            self._docket, settings.ttl_seconds, settings.max_unfinished, patience
        )
        self._settings = settings
        self._known = known
        self._perform = perform
        self._home = home
        self._stack = AsyncExitStack()
        self._worker: asyncio.Task[None] | None = None

    async def open(self) -> None:
        await self._stack.enter_async_context(self._docket)

    async def add(self, job_id: str) -> None:
        """Nothing happens if it is queued or running already."""
        async with self.records.connection():
            await self._docket.add(_TASK, key=job_id)(job_id)

    async def has_workers(self) -> bool:
        if self._worker:
            return True
        async with self.records.connection():
            return bool(await self._docket.workers())

    async def work(self) -> None:
        if self._worker is None and self._settings.concurrency:
            # Without the context of the call that happened to be the first.
            self._worker = asyncio.create_task(self._work(), context=Context())

    async def close(self, grace: float) -> None:
        if self._worker:
            self._worker.cancel()  # docket takes no more jobs, and waits for those that run
            await asyncio.wait([self._worker], timeout=max(grace, 0.05))
            self._worker.cancel()  # it cancels them, and queues them again
            await asyncio.wait([self._worker], timeout=2 * _LEAST_PATIENCE_SECONDS)
        await self._stack.aclose()

    async def _work(self) -> None:
        while True:
            worker = Worker(
                self._docket,
                name=secrets.token_hex(8),  # containers may share a host name and a process id
                concurrency=self._settings.concurrency,
                redelivery_timeout=timedelta(seconds=self._settings.lease_seconds),
                reconnection_delay=timedelta(seconds=1),
                schedule_automatic_tasks=False,
            )
            try:
                async with worker:
                    return await worker.run_forever()
            except Exception as error:
                _log.error("the worker failed with %s, and starts again", type(error).__name__)
                await asyncio.sleep(1)

    async def _deliver(self, job_id: str) -> None:
        if await self._is_for_another_release(job_id):
            later = datetime.now(UTC) + _PASS_ON
            await self._docket.add(_TASK, when=later)(job_id)
        else:
            run = JobRun(self.records, job_id, self._settings.attempts)
            await run.run(self._perform, self._home())

    async def _is_for_another_release(self, job_id: str) -> bool:
        """While a deployment is under way, an older worker leaves a newer job to the others."""
        while True:
            try:
                with suppress(Unavailable):
                    record = await self.records.read(job_id)
                    return bool(record and record.capability not in self._known)
            except Refused:
                return True
            await asyncio.sleep(1)

"""`runtime.jobs`: start a job, and let its caller, and nobody else, follow it."""

import asyncio
import hashlib
import re
import secrets
import threading
from collections.abc import Awaitable, Callable, Container
from concurrent.futures import Future
from contextlib import aclosing, suppress
from contextvars import Context
from datetime import UTC, datetime
from time import monotonic, time
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import msgspec

from .._call.caller import GUEST, Caller
from .._call.context import CallContext
from .._call.invocation import Progress, Reply
from .._call.job_status import JobState, JobStatus
from .._config.sections import JobSettings
from .._errors import Conflict, InvalidInput, NotFound, Unavailable, error_from_json
from .._loading.service import Service
from .._types.shapes import Shape
from .inputs import portable_input
from .records import UNFINISHED_SECONDS, Change, JobRecord
from .running import Listener, Perform

if TYPE_CHECKING:
    from .queue import JobQueue

T = TypeVar("T")

_ID = re.compile("[0-9a-f]{32}")
_LONGEST_KEY = 255
# How long a job is kept once the call that waited for it has its outcome.
_DELIVERED_SECONDS = 60


class _LoopThread(Protocol):
    loop: asyncio.AbstractEventLoop

    def close(self) -> None: ...


class Jobs:
    """Its coroutines may be awaited on any event loop. `transport` is the one by which the caller
    asks: it shows no job of a capability that it does not carry.

    The queue has a thread of its own. Handlers run on the server's loop, or the `background` one.
    """

    def __init__(
        self,
        service: Service,
        perform: Perform,
        new_thread: Callable[[], _LoopThread],
        background: Callable[[], asyncio.AbstractEventLoop],
        token_claims: Container[str],
    ) -> None:
        self.module: str = service.jobs_module or ""
        self.settings: JobSettings = service.settings[self.module]
        self._service = service
        self._is_shared = service.settings["store"].url is not None
        self._perform = perform
        self._new_thread = new_thread
        self._background = background
        self._token_claims = token_claims
        self._server_loop: asyncio.AbstractEventLoop | None = None
        self._open: tuple[_LoopThread, Future[JobQueue]] | None = None
        self._lock = threading.Lock()

    @property
    def status_shape(self) -> Shape:
        return self._service.capabilities[f"{self.module}.status"].output_shape

    async def work(self) -> None:
        """Make this process a worker until the registry closes, with handlers on this loop."""
        if not (self._server_loop and self._server_loop.is_running()):
            self._server_loop = asyncio.get_running_loop()
        await self._on_queue(lambda queue: queue.work())

    async def status(
        self, caller: Caller, transport: str, job_id: str, wait: float = 0
    ) -> JobStatus:
        """As soon as it has ended, or after `wait` seconds."""

        async def read(queue: "JobQueue") -> JobStatus:
            record = await self._follow(queue, caller, transport, job_id, wait, None)
            return await self._status(queue, record)

        return await self._on_queue(read)

    async def result(
        self,
        caller: Caller,
        transport: str,
        job_id: str,
        wait: float = 0,
        events: Listener | None = None,
    ) -> tuple[str, Reply]:
        """The id of its capability and its reply, or else its error. `Conflict` if it has none."""

        async def read(queue: "JobQueue") -> tuple[JobRecord, bytes | None]:
            record = await self._follow(queue, caller, transport, job_id, wait, events)
            return record, await queue.records.body(job_id) if record.has_ended else None

        record, body = await self._on_queue(read)
        if record.error:
            raise error_from_json(record.error)
        if record.state != "completed":
            remedy = "start it again" if record.has_ended else "wait until it has ended"
            detail = f"the job {job_id} has no result: it is {record.state}"
            raise Conflict(detail, remedy=remedy, data={"state": record.state})
        if not body:
            raise self._unknown()
        reply = Reply.restored(body, self._service.capabilities[record.capability].output)
        reply.headers = record.headers
        return record.capability, reply

    async def cancel(self, caller: Caller, transport: str, job_id: str) -> JobStatus:
        """A job that has ended stays as it is."""

        def change(record: JobRecord) -> dict[str, Any] | None:
            state = {"queued": "cancelled", "running": "cancelling"}.get(record.state)
            return {"state": state} if state else None

        async def cancel(queue: "JobQueue") -> JobStatus:
            await self._follow(queue, caller, transport, job_id, 0, None)
            return await self._status(queue, await self._update(queue, job_id, change))

        return await self._on_queue(cancel)

    async def list(
        self, caller: Caller, transport: str, state: JobState | None, limit: int, offset: int
    ) -> tuple[list[JobStatus], int | None]:
        """The caller's jobs, the newest first, and the offset of the next page."""

        async def read(queue: "JobQueue") -> tuple[list[JobStatus], int | None]:
            found: list[JobStatus] = []
            ids = await queue.records.ids_of(_owner(caller))
            for number, job_id in enumerate(ids[offset:], offset):
                record = await queue.records.read(job_id)
                is_shown = record and self._may_read(caller, transport, record)
                if record and is_shown and state in (None, record.state):
                    if len(found) == limit:
                        return found, number
                    found.append(await self._status(queue, record))
            return found, None

        return await self._on_queue(read)

    async def _start(self, call: CallContext, input: Any, key: str | None) -> JobStatus:
        """For a call whose rights and input have been checked."""
        capability, caller, owner = call.capability, call.caller._lasting(), _owner(call.caller)
        if key is not None and not (0 < len(key) <= _LONGEST_KEY and key.isprintable()):
            detail = f"an idempotency key is 1 to {_LONGEST_KEY} printable characters"
            raise InvalidInput(detail, field="idempotency_key", remedy="use a random UUID")
        if getattr(self._service.transports.get(call.origin), "networked", False):
            await self.work()

        async def start(queue: "JobQueue") -> JobStatus:
            body, now = portable_input(capability.input_shape, input), time()
            claims = {k: v for k, v in caller.claims.items() if k not in self._token_claims}
            rights = msgspec.structs.asdict(caller) | {"claims": claims}
            rights = msgspec.to_builtins(rights, str_keys=True, enc_hook=str)
            new = JobRecord(
                id=secrets.token_hex(16) if key is None else _digest(owner, key),
                owner=owner,
                capability=capability.id,
                request="" if key is None else _digest(capability.id, msgspec.json.decode(body)),
                caller=msgspec.convert(rights, Caller),
                transport=call.transport,
                origin=call.origin,
                trace=dict(call.trace),
                created=now,
                updated=now,
                expires=now + UNFINISHED_SECONDS,
            )
            record = await queue.records.create(new, body)
            if record.request != new.request or not self._may_read(
                call.caller, call.origin, record
            ):
                detail = "this idempotency key has started another job"
                raise Conflict(detail, remedy="use a new key for each new request")
            if record.state == "queued":  # an earlier start may have got no further than this
                await queue.add(record.id)
            if not self._is_shared:
                await queue.work()
            return await self._status(queue, record)

        # If the caller leaves, no record is left without its place in the queue.
        return await asyncio.shield(self._on_queue(start))

    async def _wait(self, call: CallContext, job_id: str, *, keep: bool) -> Reply:
        """For the call that started it. If that one leaves, the job goes on."""

        def report(event: Any) -> None:
            call.progress(event.done, event.total, event.message)

        def shorten(record: JobRecord) -> dict[str, Any] | None:
            expires = min(record.expires, time() + _DELIVERED_SECONDS)
            return {"expires": expires, "updated": record.updated} if record.has_ended else None

        try:
            return (await self.result(call.caller, call.origin, job_id, float("inf"), report))[1]
        finally:
            task = asyncio.current_task()
            if not keep and task and not task.cancelling():
                with suppress(Unavailable):
                    await self._on_queue(lambda queue: queue.records.update(job_id, shorten))

    def _close(self) -> None:
        """A server gives its jobs time to end. It blocks, so not on the loop that they run on."""
        with self._lock:
            opened, self._open = self._open, None
        if opened:
            thread, opening = opened
            grace = self.settings.shutdown_seconds if self._server_loop else 0
            asyncio.run_coroutine_threadsafe(opening.result().close(grace), thread.loop).result()
            thread.close()
        self._server_loop = None

    async def _on_queue(self, action: Callable[["JobQueue"], Awaitable[T]]) -> T:
        with self._lock:
            if self._open is None:
                self._background()  # with it, the registry is closed at exit
                thread = self._new_thread()
                opening = Context().run(asyncio.run_coroutine_threadsafe, self._new(), thread.loop)
                self._open = thread, opening
            thread, opening = self._open

        async def act() -> T:
            is_open = opening.done()
            return await action(
                opening.result() if is_open else await asyncio.shield(asyncio.wrap_future(opening))
            )

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(act(), thread.loop))

    async def _new(self) -> "JobQueue":
        from .queue import JobQueue

        service = self._service
        known = {each.id for each in service.capabilities.values() if each.is_job}
        settings = service.settings["store"], self.settings
        queue = JobQueue(service.blueprint.name, *settings, known, self._perform, self._home)
        await queue.open()
        return queue

    def _home(self) -> asyncio.AbstractEventLoop:
        loop = self._server_loop
        return loop if loop and loop.is_running() else self._background()

    async def _follow(
        self,
        queue: "JobQueue",
        caller: Caller,
        transport: str,
        job_id: str,
        wait: float,
        events: Listener | None,
    ) -> JobRecord:
        """Another caller's job gets the same answer as one that never was."""
        until, reported = monotonic() + wait, None
        if not _ID.fullmatch(job_id):
            raise self._unknown()
        async with aclosing(queue.records.watch(job_id)) as records:
            async for record in records:
                if not self._may_read(caller, transport, record):
                    break
                if events and record.progress and record.progress != reported:
                    reported = record.progress
                    events(Progress(reported.done, reported.total, reported.message))
                if record.has_ended or monotonic() >= until:
                    return record
        raise self._unknown()

    async def _update(self, queue: "JobQueue", job_id: str, change: Change) -> JobRecord:
        if record := await queue.records.update(job_id, change):
            return record
        raise self._unknown()

    def _may_read(self, caller: Caller, transport: str, record: JobRecord) -> bool:
        """A token with fewer rights than the one that started it does not get its result."""
        capability, repos = self._service.capabilities.get(record.capability), record.caller.repos
        if capability is None or record.owner != _owner(caller) or not caller.may_use(capability):
            return False
        carriers = self._service.exposures[capability.id]
        if transport in self._service.transports and transport not in {*carriers, record.origin}:
            return False
        return caller.repos is None if repos is None else all(map(caller.may_use_repo, repos))

    async def _status(self, queue: "JobQueue", record: JobRecord) -> JobStatus:
        warning = None
        if not record.has_ended and not await queue.has_workers():
            warning = "no worker is running; start `serve` or `worker` on the same store"
        times = record.created, record.updated, record.expires
        created, updated, expires = (datetime.fromtimestamp(each, UTC) for each in times)
        what = record.id, record.capability, self.module, record.state, record.progress
        return JobStatus(*what, record.error, record.runs, created, updated, expires, warning)

    def _unknown(self) -> NotFound:
        remedy = f"a job is kept for {self.settings.ttl_seconds:,g} s after its end"
        if not self._is_shared:
            remedy += ", and without store.url only in the process that started it"
        detail = "there is no such job: it has expired, or is not this caller's"
        return NotFound(detail, field="id", remedy=remedy)


def _owner(caller: Caller) -> str:
    return _digest(caller.issuer, caller.name, caller.local, caller is GUEST)


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:32]

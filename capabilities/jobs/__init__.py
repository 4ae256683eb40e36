"""The system module `jobs`, which a registry has only if it declares a job."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from majordomus import CallContext, File, InvalidInput, JobStatus, Module, Positional, Waived
from majordomus.extend import Progress, Reply

_LONGEST_WAIT = 60

JobId = Annotated[str, Positional, Meta(description="The job's id.")]


class JobInput(msgspec.Struct):
    id: JobId


class JobStatusInput(JobInput):
    wait: Annotated[
        float, Meta(ge=0, le=_LONGEST_WAIT, description="The most seconds to wait for its end.")
    ] = 0


class JobResultInput(JobInput):
    wait: Annotated[bool, Meta(description="Wait until it has ended.")] = False


class JobListInput(msgspec.Struct):
    state: Annotated[
        Literal["queued", "running", "cancelling", "completed", "failed", "cancelled"] | None,
        Meta(description="Only the jobs in this state."),
    ] = None
    limit: Annotated[int, Meta(ge=1, le=1000, description="The most jobs to give.")] = 50
    offset: Annotated[int, Meta(ge=0, description="The last page's `next_offset`.")] = 0


class JobList(msgspec.Struct):
    jobs: list[JobStatus]
    next_offset: Annotated[int | None, Meta(description="Of the next page, if there is one.")]


async def status(request: JobStatusInput, call: CallContext) -> JobStatus:
    """Get a job's state and progress, and its error if it failed."""
    return await call.registry.runtime.jobs.status(*_asking(call, request), request.wait)


async def result(request: JobResultInput, call: CallContext) -> Any:
    """Get a job's result.

    If the job failed, this fails with the same error. If it has not ended, or was cancelled, the
    error is `conflict`.
    """
    return msgspec.json.decode((await _reply(request, call)).body)


async def download(request: JobResultInput, call: CallContext) -> File:
    """Get the result of a job that gives a file."""
    file = (await _reply(request, call)).value
    if not isinstance(file, File):
        remedy = f"read it with {call.capability.module.id}.result"
        raise InvalidInput("this job's result is no file", field="id", remedy=remedy)
    return file


async def list_jobs(request: JobListInput, call: CallContext) -> JobList:
    """List your jobs, the newest first."""
    page = request.state, request.limit, request.offset
    return JobList(*await call.registry.runtime.jobs.list(call.caller, call.origin, *page))


async def cancel(request: JobInput, call: CallContext) -> JobStatus:
    """Stop a job. What it has done is not undone, and a job that has ended stays as it is."""
    return await call.registry.runtime.jobs.cancel(*_asking(call, request))


def declare(module_id: str, settings: type, *, public: bool) -> Module:
    """`public` lets a guest follow a job by its id. Guests are all alike, so none has a list."""
    jobs = Module(module_id, settings=settings, description="Follow and cancel your jobs.")
    usual: dict[str, Any] = {"http": True, "cli": True, "mcp": True}
    usual["benchmark"] = Waived("the cases of each job measure the queue")
    jobs.query(**usual, public=public, timeout=2 * _LONGEST_WAIT)(status)
    for reader in (result, download):
        jobs.query(**usual, public=public, timeout=math.inf)(reader)
    jobs.query(**usual, name="list")(list_jobs)
    jobs.command(**usual, public=public)(cancel)
    return jobs


def _asking(call: CallContext, request: JobInput) -> tuple[Any, str, str]:
    return call.caller, call.origin, request.id


async def _reply(request: JobResultInput, call: CallContext) -> Reply:
    def report(event: object) -> None:
        if isinstance(event, Progress):
            call.progress(event.done, event.total, event.message)

    wait = math.inf if request.wait else 0
    return (await call.registry.runtime.jobs.result(*_asking(call, request), wait, report))[1]

"""The tools that the scenarios of the tasks extension call."""

import asyncio

import msgspec

from majordomus import CallContext, JobStatus, Module, Refused, Tool

tasks = Module("tasks")


class Person(msgspec.Struct):
    name: str


@tasks.query(mcp="greet")
def greet(name: str) -> str:
    """Greet at once."""
    return f"Hello, {name}!"


@tasks.command(mcp="slow_compute", job=True)
async def compute(seconds: float, label: str = "") -> str:
    """Take some time."""
    await asyncio.sleep(seconds)
    return f"Done: {label}"


@tasks.command(mcp=Tool("failing_job", task=True), job=True)
async def refuse() -> str:
    """End with an error of the tool's own."""
    await asyncio.sleep(1)
    raise Refused("this job always fails")


@tasks.command(mcp="protocol_error_job", job=True)
def crash() -> str:
    """End with a bug."""
    raise RuntimeError("this job always crashes")


@tasks.command(mcp=Tool("test_tool_with_task", task=True))
async def ask_first(call: CallContext) -> JobStatus:
    """Ask for a name, and then start a job with it."""
    person = call.ask("What is your name?", Person, key="user_name")
    job = await call.astart(compute, {"seconds": 0, "label": person.name})
    return await job.astatus()


@tasks.command(mcp=Tool("confirm_delete", task=True), job=True)
def confirm(filename: str, call: CallContext) -> bool:
    """Fail, since a job cannot ask a question."""
    return call.ask(f"Delete {filename}?", bool)

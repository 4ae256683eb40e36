import enum
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from majordomus import Cache, CallContext, Header, Module, Positional, Refused


class LabSettings(msgspec.Struct):
    journal: Path | None = None


lab = Module("lab", settings=LabSettings)
everywhere = {"http": True, "cli": True, "mcp": True}


def note(settings, event):
    if settings.journal:
        with settings.journal.open("a") as journal:
            journal.write(event + "\n")


@lab.lifespan
def shared(settings):
    note(settings, "opened")
    yield {"pid": os.getpid()}
    note(settings, "closed")


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Row(msgspec.Struct):
    colour: Colour


class Rule(msgspec.Struct):
    any_of: list["Rule"] = []


class Echo(msgspec.Struct):
    n: int = 0
    text: str = ""
    note: str | None = "x"
    ids: list[int] = msgspec.field(default_factory=lambda: [9])
    flag: bool = True
    colour: Colour = Colour.RED
    rows: list[Row] = []
    labels: set[str] = set()
    extra: dict[str, Any] = {}
    json: str = ""
    input: str = ""
    help: str = ""


@lab.query(**everywhere, tags=("mirror",), resource=True)
async def echo(request: Echo) -> Echo:
    """Give the input back."""
    return request


@lab.query(http="POST", cli=True, mcp=True)
def rules(request: Rule) -> Rule:
    return request


class Item(msgspec.Struct):
    key: Annotated[str, Positional]
    tenant: Annotated[str, Header("X-Tenant")] = "none"


@lab.query(http="GET /api/v1/items/{key}", cli="item", mcp="item")
def item(request: Item) -> Item:
    return request


@lab.command(http="DELETE /api/v1/lab/{key}")
def remove(request: Item) -> Item:
    return request


class Fault(msgspec.Struct):
    how: Literal["type", "nan", "hidden_nan", "raise", "exit", "refuse"]


class Measure(msgspec.Struct):
    count: int = 0
    ratio: float = 0.0
    maybe: float | None = None


@lab.query(**everywhere)
def fail(request: Fault) -> Measure:
    if request.how == "raise":
        raise ValueError("the password is hunter2")
    if request.how == "exit":
        sys.exit(3)
    if request.how == "refuse":
        raise Refused("no", field="how", remedy="ask nicely", data={"tries": 1})
    nan = float("nan")
    broken = {"type": Measure("x"), "nan": Measure(ratio=nan), "hidden_nan": Measure(maybe=nan)}
    return broken[request.how]


@lab.query(**everywhere)
def noisy() -> Measure:
    print("from print")
    os.write(1, b"from the descriptor\n")
    subprocess.run([sys.executable, "-S", "-c", "print('from a child')"], check=True)
    import logging

    logging.getLogger("lab").warning("from the log")
    return Measure(1)


class Wait(msgspec.Struct):
    seconds: float = 60


@lab.query(**everywhere)
def work(request: Wait, call: CallContext) -> Measure:
    note(call.settings, "started")
    end, steps = time.monotonic() + request.seconds, 0
    try:
        while time.monotonic() < end:
            call.check_cancelled()
            call.progress(steps := steps + 1, None, "working")
            time.sleep(0.01)
    except BaseException:
        note(call.settings, "stopped")
        raise
    return Measure(steps)


@lab.query(**everywhere)
async def sleep(request: Wait, call: CallContext) -> Measure:
    import asyncio

    note(call.settings, "started")
    try:
        await asyncio.sleep(request.seconds)
    except asyncio.CancelledError:
        note(call.settings, "stopped")
        raise
    return Measure()


class Stamp(msgspec.Struct):
    caller: str
    pid: int
    nanoseconds: int


@lab.query(**everywhere, cache=Cache(max_entries=2, ttl=600))
def stamp(request: Measure, call: CallContext) -> Stamp:
    return Stamp(call.caller.name, call.state["pid"], time.time_ns())


@lab.query(**everywhere)
def numbers(request: Measure) -> Echo:
    return Echo(ids=list(range(request.count)))


@lab.command(**everywhere)
def touch(call: CallContext) -> Measure:
    note(call.settings, "touched")
    return Measure()


@lab.query(**everywhere, stability="planned")
def later() -> Measure:
    raise AssertionError("a planned capability never runs")

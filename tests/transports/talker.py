"""A service that streams and asks."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from majordomus import CallContext, Case, Conflict, Header, Module

talk = Module("talk")
EVERYWHERE = {"http": True, "cli": True, "mcp": True}
ANSWERS = {"size": {"litres": 2}, "sure": {"yes": True}}


class Size(msgspec.Struct):
    litres: Annotated[int, msgspec.Meta(ge=1, description="How much it holds.")]
    label: str = "plain"


class Sure(msgspec.Struct):
    yes: bool


@talk.query(**EVERYWHERE, cases={"few": {"items": [1, "two", {"three": 3}]}})
def repeat(items: list[Any], call: CallContext, fails: bool = False) -> Iterator[Any]:
    """Each item, and then an error if one is wanted."""
    call.set_header("x-count", str(len(items)))
    yield from items
    if fails:
        raise Conflict("the shelf moved", remedy="look again")


@talk.query(http=True, cli=True)
def endless(note: str, width: int = 1, pause: float = 0) -> Iterator[str]:
    """Writes down how far it is, and that it was stopped."""
    try:
        for number in itertools.count():
            Path(note).write_text(str(number))
            yield "x" * width
            time.sleep(pause)
    finally:
        Path(note).write_text("stopped")


@talk.query(http=True, cli=True)
async def stalls(note: str) -> AsyncIterator[str]:
    """One item, and then nothing."""
    try:
        yield "first"
        await asyncio.Event().wait()
    finally:
        Path(note).write_text("stopped")


@talk.query(http=True)
async def waits_for(note: str, call: CallContext, fails: bool = False) -> int:
    """Reports progress, and goes on once the file is there."""
    call.progress(1, 2, "half")
    while not Path(note).exists():
        await asyncio.sleep(0.01)
    if fails:
        raise Conflict("the shelf moved")
    return 7


@talk.query(**EVERYWHERE, cases={"answered": Case({"drink": "tea"}, answers=ANSWERS)})
def order(drink: str, call: CallContext) -> str:
    """Asks twice."""
    size = call.ask(f"How much {drink}?", Size, key="size")
    if not call.ask(f"Order {size.litres} l?", Sure, key="sure").yes:
        return "nothing"
    return f"{size.litres} l of {size.label} {drink}"


@talk.query(http=True, cli=True)
def interview(call: CallContext) -> Iterator[str]:
    """Asks between two items."""
    yield "hello"
    yield call.ask("Your name?", str, key="name")


@talk.query(http=True)
def own_header(state: Annotated[str, Header("x-question-state")]) -> str:
    """Its field had the header first."""
    return state


@talk.query(
    cli=True,
    render="#{}".format,
    summarize=lambda all: f"{len(all)} in all",
    exit_status=lambda _: 3,
)
def tally(up_to: int) -> Iterator[int]:
    """Shown in its own way."""
    yield from range(up_to)


@talk.query(cli=True)
def released(request: Sure) -> str | None:
    """A form of handler that the first release took."""
    return "yes" if request.yes else None

"""The system module `results`: the rest of a result that a budget cut."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from majordomus import CallContext, Case, Module, Stage
from majordomus.extend import LOCAL_USER

results = Module("results", description="Read the rest of a result that a budget cut.")

_CASE_ROWS = 1000
_CASE_OFFSET = 900


class ReadInput(msgspec.Struct):
    handle: Annotated[str, Meta(description="The kept result, from a cut's `resume`.")]
    path: Annotated[
        str, Meta(description="The value within it, as in `rows[0].text`. Empty: all of it.")
    ] = ""
    offset: Annotated[
        int, Meta(ge=0, description="The first item, key or character to give, from 0.")
    ] = 0


class Part(msgspec.Struct):
    """A stretch of one list, object or string of a kept result."""

    value: Annotated[Any, Meta(description="The items, keys or characters from the offset on.")]
    next_offset: Annotated[
        int | None, Meta(description="The offset of the next part, or null after the last.")
    ]


def _keep_rows(stage: Stage) -> ReadInput:
    rows = [{"path": f"src/file_{number}.py", "tokens": number} for number in range(_CASE_ROWS)]
    body = msgspec.json.encode({"rows": rows})
    handle = stage.registry.runtime.keep_result(LOCAL_USER, read.id, body)
    return ReadInput(handle, "rows", _CASE_OFFSET)


@results.query(
    http=True,
    cli=True,
    mcp=True,
    tags=["continuation"],
    cases={"last_rows": Case(setup=_keep_rows)},
)
def read(request: ReadInput, call: CallContext) -> Part:
    """Get what a result budget cut from an earlier result.

    Give the `handle`, `path` and `offset` that the cut names. `value` has as many of the next
    items, keys or characters as this call's budget allows. Call again with `next_offset` until it
    is null. An item that is over the budget by itself is cut in turn, and names its own rest.
    """
    place = request.handle, request.path, request.offset
    return Part(*call.registry.runtime.read_result(call.caller, *place, call.budget))

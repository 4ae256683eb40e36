"""The short text that says what was cut, and which call gets the rest.

It is one line of ASCII of bounded length, so that a header can carry it.
"""

import json
import shlex
from urllib.parse import urlencode

from .._execution.invocation import Invocation
from .._transport import Exposure
from .handles import READ, NoHandle
from .paths import write_path
from .shrinking import Omission

_MOST_NAMED = 12
_LONGEST_PATH = 160

_BUDGETS = {
    "cli": "--result-budget",
    "http": "the header x-result-budget",
    "mcp": "the setting mcp.result_budget",
}


def how_to_raise(transport: str) -> str:
    return f"raise {_BUDGETS.get(transport, 'the budget')}"


def write_notice(
    omissions: list[Omission],
    handle: str | NoHandle,
    invocation: Invocation,
    exposure: Exposure | None,
    whole_is_over: bool,
) -> str:
    """`exposure` is that of `results.read` on the invocation's transport."""
    named = [(write_path(each.path, ascii_only=True), each) for each in omissions[:_MOST_NAMED]]
    cuts = [_describe(path, omission) for path, omission in named]
    if len(omissions) > len(named):
        cuts.append(f"{len(omissions) - len(named):,} more values were cut")
    beside = ", beside what must stay whole" if whole_is_over else ""
    said = f"Cut to fit {invocation.budget} tokens{beside}: {'; '.join(cuts)}."
    if isinstance(handle, NoHandle):
        remedy = how_to_raise(invocation.transport)
        return f"{said} The rest has no handle, since {handle.value}: {remedy}."
    starts = ((path, each.kept) for path, each in named if len(path) <= _LONGEST_PATH)
    path, offset = next(starts, ("", 0))
    call = _spell_call({"handle": handle, "path": path, "offset": offset}, invocation, exposure)
    others = " For another cut, give its path, and the number kept as offset." * (len(cuts) > 1)
    return f"{said} For the rest, {call} and go on from each next_offset.{others}"


def _describe(path: str, omission: Omission) -> str:
    if len(path) > _LONGEST_PATH:
        path = f"{path[:_LONGEST_PATH]}..."
    return f"{path or 'the result'} has {omission.kept} of {omission.total} {omission.unit}"


def _spell_call(
    resume: dict[str, str | int], invocation: Invocation, exposure: Exposure | None
) -> str:
    address = exposure.address if exposure else READ
    if exposure and invocation.transport == "http":
        return f"{address}?{urlencode(resume)}"
    if exposure and invocation.transport == "cli":
        options = {**resume, "result-budget": invocation.budget}
        flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        return f"run `majordomus {address} {shlex.join(flags)}`"
    return f"call {address} with {json.dumps(resume, separators=(',', ':'))}"

"""The short text that says what was cut, and which call gets the rest.

It is one line of ASCII of bounded length, so that a header can carry it.
"""

from .._call.invocation import Budget
from .handles import NoHandle
from .paths import write_path
from .shrinking import Omission

STREAM_STOPPED = (
    "The stream itself was stopped at limits.body_bytes, and may have had more items: "
    "ask for fewer."
)

_MOST_NAMED = 12
_LONGEST_PATH = 160


def write_notice(
    omissions: list[Omission],
    handle: str | NoHandle,
    budget: Budget,
    address: str,
    whole_is_over: bool,
) -> str:
    """`address` is that of `results.read` on the caller's transport."""
    if budget.spell is None:
        return ""
    named = [(write_path(each.path, ascii_only=True), each) for each in omissions[:_MOST_NAMED]]
    cuts = [_describe(path, omission) for path, omission in named]
    if len(omissions) > len(named):
        cuts.append(f"{len(omissions) - len(named):,} more values were cut")
    beside = ", beside what must stay whole" if whole_is_over else ""
    said = f"Cut to fit {budget.tokens} tokens{beside}: {'; '.join(cuts)}."
    if isinstance(handle, NoHandle):
        return f"{said} The rest has no handle, since {handle.value}: raise {budget.name}."
    starts = ((path, each.kept) for path, each in named if len(path) <= _LONGEST_PATH)
    path, offset = next(starts, ("", 0))
    call = budget.spell(address, {"handle": handle, "path": path, "offset": offset})
    others = " For another cut, give its path, and the number kept as offset." * (len(cuts) > 1)
    return f"{said} For the rest, {call} and go on from each next_offset.{others}"


def _describe(path: str, omission: Omission) -> str:
    if len(path) > _LONGEST_PATH:
        path = f"{path[:_LONGEST_PATH]}..."
    return f"{path or 'the result'} has {omission.kept} of {omission.total} {omission.unit}"

"""`on_leak: skip`: a selection without the files that would block it."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from ..findings import Code
from ..inputs import OnLeak, PackShardingInput
from ..leaks.scanner import Leak
from ..outputs import DropReason, PackFinding
from ..source.opening import Source
from .review import make_diff
from .rules import Drop, FileSelection
from .waivers import LeakJudge

LEAKING = Drop(DropReason.EXCLUDED, "it holds a credential or a private path")

_REMEDY = "To carry it, remove that. With `--on-leak block`, the finding shows how to waive it."


def skips_leaks(source: Source) -> bool:
    request = source.request
    given = request.on_leak if isinstance(request, PackShardingInput) else None
    return (given or source.profile.on_leak) is OnLeak.SKIP


def without_leaks(
    source: Source, selection: FileSelection, leaks: Mapping[str, tuple[Leak, ...]]
) -> tuple[FileSelection, list[PackFinding]]:
    """What is left, and a warning for each leak. `leaks` has the scan of each text, by path."""
    judge = LeakJudge(source)
    for path, found in leaks.items():
        judge.judge(path, found)
    judge.judge_names(list(leaks))
    leaking = set(judge.verdicts.causes)
    kept = replace(
        _without_changes(selection, leaking),
        candidates=[entry for entry in selection.candidates if entry.path not in leaking],
        dropped=[
            *selection.dropped,
            *((entry, LEAKING) for entry in selection.candidates if entry.path in leaking),
        ],
    )
    # A file that is clean by now is carried, but the change that cleaned it shows the leak.
    if diff := make_diff(source, kept):
        judge.judge_diff(diff)
        kept = _without_changes(kept, judge.verdicts.causes)
    return kept, [
        msgspec.structs.replace(
            finding, code=Code.NOT_CARRIED, message=f"left out: {finding.message}", remedy=_REMEDY
        )
        for finding in judge.verdicts.findings
    ]


def _without_changes(selection: FileSelection, paths: set[str]) -> FileSelection:
    changes = [
        change
        for change in selection.changes
        if (last := change.new or change.old) and last.path not in paths
    ]
    return replace(selection, changes=changes)

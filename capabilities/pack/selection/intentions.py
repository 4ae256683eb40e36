"""Warnings for what the user evidently meant to narrow the selection, and which does not."""

from collections.abc import Iterator
from contextlib import suppress

from ..display import plural
from ..errors import Unusable
from ..findings import Code
from ..git.repository import GitEntry
from ..git.worktree import read_rules_file
from ..outputs import PackFinding
from ..paths.names import show
from ..paths.patterns import Patterns, lines_of
from ..source.opening import Source
from ..source.profile_file import PROFILE_FILE
from .rules import SelectionRules

_REPOMIX_FILE = ".repomixignore"


def without_effect(source: Source, rules: SelectionRules) -> Iterator[PackFinding]:
    if source.lacks_profile_file:
        message = f"{PROFILE_FILE} is not applied, since it is not tracked"
        yield PackFinding(Code.NO_EFFECT, message, "`git add` it.", PROFILE_FILE)
    if rules.include_is_idle():
        message = "`include` changes nothing here: it re-admits files, and does not narrow"
        yield PackFinding(Code.NO_EFFECT, message, "To take only these files, give `paths`.")
    if folder := _folder_meant_by_dot(source):
        message = "in `paths`, '.' is the whole repository, not the folder that you are in"
        yield PackFinding(Code.NO_EFFECT, message, f"For that, give '{folder}' in its place.")
    if listed := _kept_from_repomix(source, rules):
        first = show(listed[0].path)
        others = f" and {plural(len(listed) - 1, 'other file')}" if len(listed) > 1 else ""
        message = f"{_REPOMIX_FILE} is not applied, so the selection has {first}{others}"
        remedy = "Give its patterns as `exclude`, or put them in a profile's `exclude`."
        yield PackFinding(Code.NO_EFFECT, message, remedy, first)


def _folder_meant_by_dot(source: Source) -> str | None:
    workdir = source.checkout
    if workdir is None or not {".", "./"}.intersection(source.request.paths or ()):
        return None
    folder, root = source.location.folder.resolve(), workdir.resolve()
    return show(folder.relative_to(root).as_posix()) if root in folder.parents else None


def _kept_from_repomix(source: Source, rules: SelectionRules) -> list[GitEntry]:
    """The selected files that the user keeps from models in repomix's own list."""
    content = source.checkout and read_rules_file(source.checkout, _REPOMIX_FILE)
    # A list that cannot be read fails no call, since it is only advice here.
    with suppress(ValueError, Unusable):
        if content:
            patterns = Patterns(lines_of(content), lenient=True, braces=True)
            listed = (each for each in source.snapshot.entries if patterns.matches(each.path))
            return [entry for entry in listed if rules.judge(entry)[1] is None]
    return []

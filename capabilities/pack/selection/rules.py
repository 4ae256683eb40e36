"""Which tracked files a call takes, as far as their paths and modes tell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from majordomus import InvalidInput

from ..errors import Unusable
from ..formats.manifest import MANIFEST_FILE
from ..formats.markdown import INDEX_FILE
from ..git.repository import GITLINK, SYMLINK, GitEntry
from ..inputs import PackSettings
from ..outputs import DropReason
from ..paths.attributes import FilesWith
from ..paths.names import spellings
from ..paths.patterns import Patterns
from ..source.opening import Source
from ..source.profile_file import Treatment, packaged_catalog


class Drop(Struct, frozen=True):
    reason: DropReason
    detail: str | None = None
    # Whether binary content would change the reason. Otherwise the file is not read at all.
    unless_binary: bool = False


NOT_ASKED_FOR = Drop(DropReason.EXCLUDED, "not in `paths`")
UNCHANGED = Drop(DropReason.EXCLUDED, "unchanged since the merge base")
NOT_STAGED = Drop(DropReason.EXCLUDED, "intent to add: no content is staged")
_DELETED = Drop(DropReason.EXCLUDED, "deleted in the working tree")
_DENIED = Drop(DropReason.EXCLUDED, "denied by the setting pack.deny")
_DERIVED = Drop(DropReason.DERIVED, unless_binary=True)
_EXCLUDED = Drop(DropReason.EXCLUDED, unless_binary=True)

_PACK_FILE = re.compile(rf"[0-9]+-shard\.md|{re.escape(INDEX_FILE)}|{re.escape(MANIFEST_FILE)}")


@dataclass
class FileSelection:
    candidates: list[GitEntry] = field(default_factory=list)
    dropped: list[tuple[GitEntry, Drop]] = field(default_factory=list)


class SelectionRules:
    """The profile, the inputs and the settings, as a verdict on each path."""

    def __init__(self, source: Source, base: dict[str, GitEntry] | None) -> None:
        request, profile, catalog = source.request, source.profile, source.catalog
        self._source = source
        self._base = base
        self.artifact_paths = [] if profile.artifacts is Treatment.KEEP else catalog.artifact_paths
        self.extensions = () if profile.binary is Treatment.KEEP else (*catalog.binary_extensions,)
        self._denied = denied_patterns(source.settings)
        try:
            self._artifacts = Patterns(self.artifact_paths)
            self._profile_exclude = Patterns(profile.exclude)
            self._profile_include = Patterns(profile.include)
        except ValueError as error:
            raise Unusable(f"the profile file is faulty: {error}") from None
        self._exclude = _input_patterns("exclude", request.exclude)
        self._include = _input_patterns("include", request.include)
        self._earlier_packs = self._find_earlier_packs()
        self.literals: set[str] = set()
        self._wanted = _input_patterns("paths", list(self._set_literals_aside(request.paths or [])))

    def drop(self, entry: GitEntry) -> Drop | None:
        path = entry.path
        if entry.mode == GITLINK:
            return Drop(DropReason.WORKTREE)
        if entry.mode == SYMLINK:
            return Drop(DropReason.LINK)
        if self._artifacts.matches(path):
            return Drop(DropReason.ARTIFACT)
        if path in self._earlier_packs:
            return Drop(DropReason.ARTIFACT, "an earlier pack")
        if path.lower().endswith(self.extensions):
            return Drop(DropReason.BINARY)
        if self._denied.matches(path):
            return _DENIED
        if not self._is_wanted(path):
            return NOT_ASKED_FOR
        if self._include.matches(path):
            return None
        readmitted = self._profile_include.matches(path)
        if not readmitted and path in self._derived:
            return _DERIVED
        if self._exclude.matches(path) or (not readmitted and self._profile_exclude.matches(path)):
            return _EXCLUDED
        return None

    def judge(self, tracked: GitEntry) -> tuple[GitEntry, Drop | None]:
        """The entry as the call sees it, and why it is dropped."""
        drop = self.drop(tracked)
        if drop is not None:
            return tracked, drop
        entry = self._source.snapshot.current(tracked)
        if entry is None:
            return tracked, _DELETED if self._source.snapshot.unstaged else NOT_STAGED
        if not entry.is_file:
            return entry, Drop(DropReason.LINK, "a link in the working tree")
        return entry, UNCHANGED if self._is_unchanged(entry) else None

    def may_be_named(self, entry: GitEntry) -> bool:
        """Whether `paths` and `since` ask for this file, and it is not denied."""
        path = entry.path
        return self._is_wanted(path) and not (
            self._is_unchanged(entry) or self._denied.matches(path)
        )

    def select(self) -> FileSelection:
        selection = FileSelection()
        for tracked in self._source.snapshot.entries:
            self._source.call.check_cancelled()
            entry, drop = self.judge(tracked)
            if drop is None:
                selection.candidates.append(entry)
            else:
                selection.dropped.append((entry, drop))
        return selection

    def unmatched(self) -> Iterator[tuple[str, str]]:
        """Each pattern of the user's that matches no path, after the place where it was given."""
        profile = self._source.profile
        packaged = {line for each in packaged_catalog().profiles.values() for line in each.exclude}
        places = {
            "paths": self._wanted,
            "exclude": self._exclude,
            "include": self._include,
            "the profile's exclude": Patterns([x for x in profile.exclude if x not in packaged]),
            "the profile's include": self._profile_include,
        }
        if (
            self._source.call.caller.local
        ):  # the operator's patterns are not a remote caller's to see
            places["the setting pack.deny"] = self._denied
        for place, patterns in places.items():
            for pattern in patterns.unmatched(self._paths):
                yield place, pattern

    @cached_property
    def _paths(self) -> list[str]:
        return [*(entry.path for entry in self._source.snapshot.entries), *(self._base or ())]

    @cached_property
    def _derived(self) -> FilesWith | tuple[()]:
        keeps = self._source.profile.derived is Treatment.KEEP
        return () if keeps else self._source.snapshot.files_with("merge=derived")

    def _find_earlier_packs(self) -> set[str]:
        """A pack inside the repository holds files that the rules of today may leave out."""
        if self._source.profile.artifacts is Treatment.KEEP:
            return set()
        folders = {
            path.removesuffix(INDEX_FILE) for path in self._paths if path.endswith(INDEX_FILE)
        }
        folders = {folder for folder in folders if folder + MANIFEST_FILE in self._paths}
        return {
            path
            for folder in folders
            for path in self._paths
            if path.startswith(folder) and _PACK_FILE.fullmatch(path, len(folder))
        }

    def _set_literals_aside(self, given: list[str]) -> Iterator[str]:
        """Note the tracked files and folders among `given`, and yield the rest."""
        tracked = {step for path in self._paths for step in lineage(path)} if given else set()
        for item in given:
            if item in (".", "./"):
                yield "*"
                continue
            meant = [each.removesuffix("/") for each in spellings(item)]
            literal = next((path for path in meant if path in tracked), None)
            if literal is None:
                yield item
            else:
                self.literals.add(literal)

    def _is_unchanged(self, entry: GitEntry) -> bool:
        old = None if self._base is None else self._base.get(entry.path)
        if old is None or old.mode != entry.mode:
            return False
        return self._source.snapshot.equals(entry, old.oid)

    def _is_wanted(self, path: str) -> bool:
        if self._source.request.paths is None:
            return True
        return not self.literals.isdisjoint(lineage(path)) or self._wanted.matches(path)


def lineage(path: str) -> Iterator[str]:
    """A path, then each folder above it."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def denied_patterns(settings: PackSettings) -> Patterns:
    try:
        return Patterns(settings.deny)
    except ValueError as error:
        raise Unusable(f"the setting pack.deny is faulty: {error}") from None


def _input_patterns(name: str, lines: list[str]) -> Patterns:
    # As in git, a malformed pattern matches nothing. It gets the warning of any that does.
    try:
        return Patterns(lines, lenient=True)
    except ValueError as error:
        raise InvalidInput(str(error), field=name) from None

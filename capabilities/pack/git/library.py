"""A repository read through libgit2, which runs no command that a configuration names."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import pygit2
from pygit2.ffi import C, ffi

from ..errors import SourceNotFound, Unusable
from ..paths.names import decode_path
from .repository import PUBLISHED_REFS, CommitMessage, GitEntry, absent_object, no_repository

_STAGE = 0x3000
_ASSUME_UNCHANGED = 0x8000
_INTENT_TO_ADD = 1 << 13
_SKIP_WORKTREE = 1 << 14
_MEBIBYTE = 1024 * 1024
_GIT_ERRORS = (pygit2.GitError, KeyError, ValueError, OSError)


def open_with_library(root: Path) -> "LibraryRepository | None":
    """None if libgit2 does not know the format of this repository or of its index."""
    _configure()
    try:
        # Not `discover_repository`: when it finds none, it gives up a reference to None that it
        # never took, and Python 3.11 aborts after some thousands of those.
        return LibraryRepository(pygit2.Repository(str(root)))
    except _GIT_ERRORS as error:
        if str(error).startswith("Repository not found"):
            raise no_repository() from None
        return None


@cache
def _configure() -> None:
    # Mapped pack files count as our memory, and by default libgit2 maps gigabytes of them.
    pygit2.settings.mwindow_size = 4 * _MEBIBYTE
    pygit2.settings.mwindow_mapped_limit = 16 * _MEBIBYTE
    # `Snapshot.content` checks each blob's hash itself, faster and without holding the GIL.
    pygit2.settings.enable_strict_hash_verification(False)


class LibraryRepository:
    def __init__(self, repository: pygit2.Repository) -> None:
        self._repository = repository
        self._index = repository.index
        self._objects = repository.odb
        self.git_dir = Path(repository.path)
        self.workdir = None if repository.is_bare else Path(repository.workdir)
        self.index_file = self.git_dir / "index"
        self.null_id = "0" * 40

    def configuration(self) -> dict[str, str | None]:
        from .program import read_configuration

        # The program comes first, since libgit2 misses what git's environment variables set.
        try:
            return read_configuration(self.git_dir)
        except (SourceNotFound, Unusable):
            return {entry.name.lower(): entry.value for entry in self._repository.config}

    def index(self) -> list[GitEntry]:
        # pygit2's own entries leave out the flags and the stat data.
        entries = []
        for position in range(len(self._index)):
            raw = C.git_index_get_byindex(self._index._index, position)
            path = decode_path(ffi.string(raw.path))
            flags, mtime = raw.flags_extended, raw.mtime
            entry = GitEntry(
                path,
                raw.mode,
                ffi.buffer(raw.id.id)[:].hex(),
                intent_to_add=bool(flags & _INTENT_TO_ADD),
                conflicted=bool(raw.flags & _STAGE),
                frozen=bool(flags & _SKIP_WORKTREE or raw.flags & _ASSUME_UNCHANGED),
                mtime_ns=mtime.seconds * 10**9 + mtime.nanoseconds,
                size=raw.file_size,
            )
            entries.append(entry)
        return entries

    def index_matches(self, commit: str, entries: list[GitEntry]) -> bool:
        intended = {entry.path for entry in entries if entry.intent_to_add}
        try:
            diff = self._index.diff_to_tree(self._repository[commit].peel(pygit2.Tree))
        except _GIT_ERRORS:
            raise absent_object("a tree of HEAD") from None
        return all(decode_path(delta.new_file.raw_path) in intended for delta in diff.deltas)

    def tree(self, commit: str) -> list[GitEntry]:
        try:
            return list(self._walk(self._repository[commit].peel(pygit2.Tree)))
        except _GIT_ERRORS:
            raise absent_object(f"a tree of {commit[:12]}") from None

    def resolve(self, ref: str) -> str | None:
        try:
            return str(self._repository.revparse_single(ref).peel(pygit2.Commit).id)
        except _GIT_ERRORS:
            return None

    def is_reachable(self, commit: str) -> bool:
        names = map(decode_path, self._repository.raw_listall_references())
        published = ["HEAD", *(name for name in names if name.startswith(PUBLISHED_REFS))]
        tips = dict.fromkeys(tip for tip in map(self.resolve, published) if tip)
        try:
            return commit in tips or any(
                self._repository.descendant_of(tip, commit) for tip in tips
            )
        except _GIT_ERRORS:
            raise absent_object("a commit of the history") from None

    def merge_base(self, one: str, other: str) -> str | None:
        try:
            base = self._repository.merge_base(one, other)
        except _GIT_ERRORS:
            return None
        return None if base is None else str(base)

    def log(self, base: str, tip: str, most: int) -> list[CommitMessage]:
        order = pygit2.enums.SortMode.TOPOLOGICAL | pygit2.enums.SortMode.TIME
        try:
            walk = self._repository.walk(tip, order)
            walk.hide(base)
            return [CommitMessage(str(each.id), each.message) for each in islice(walk, most)]
        except (*_GIT_ERRORS, LookupError):
            raise absent_object("a commit of the history") from None

    def has(self, oid: str) -> bool:
        return self._objects.exists(oid)

    def size(self, oid: str) -> int | None:
        try:
            return self._objects.read_header(oid)[1]
        except KeyError:
            return None
        except _GIT_ERRORS:
            raise _damaged(oid) from None

    def read(self, oid: str) -> bytes | None:
        try:
            return self._objects.read(oid)[1]
        except KeyError:
            return None
        except _GIT_ERRORS:
            raise _damaged(oid) from None

    def close(self) -> None:
        self._repository.free()

    def _walk(self, root: pygit2.Tree) -> Iterator[GitEntry]:
        pending = [("", root)]
        while pending:
            prefix, tree = pending.pop()
            for item in tree:
                path = prefix + decode_path(item.raw_name or b"")
                if isinstance(item, pygit2.Tree):
                    pending.append((path + "/", item))
                else:
                    yield GitEntry(path, int(item.filemode), str(item.id))


def _damaged(oid: str) -> Unusable:
    return Unusable(f"the blob {oid[:12]} cannot be read", remedy="run `git fsck`")

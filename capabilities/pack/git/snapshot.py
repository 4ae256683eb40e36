"""The tracked files that a call reads: the index, a commit, or the working tree."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from majordomus import Refused, Unavailable

from ..errors import SourceNotFound, Unusable
from ..paths.attributes import ATTRIBUTES_FILE, FilesWith
from ..paths.names import encode_path, show
from .repository import SYMLINK, GitEntry, Repository, absent_object, blob_id
from .worktree import LinkInTheWay, open_working_file


@dataclass(frozen=True)
class Snapshot:
    repository: Repository
    entries: list[GitEntry]
    commit: str | None
    index_matches_head: bool
    unstaged: bool
    max_file_bytes: int

    def current(self, entry: GitEntry) -> GitEntry | None:
        """The entry as this call sees it; None if it is deleted, or has no content yet."""
        if self.unstaged and not self._is_filtered(entry):
            return self._working(entry)
        return _staged(entry)

    def files_with(self, attribute: str) -> FilesWith:
        return self._files_with(attribute, self.current)

    def has_content(self, entry: GitEntry) -> bool:
        return entry.edited or self.repository.has(entry.oid)

    def size(self, entry: GitEntry) -> int:
        size = entry.size if entry.edited else self.repository.size(entry.oid)
        if size is None:
            raise absent_object(f"the blob of {show(entry.path)}")
        return size

    def content(self, entry: GitEntry) -> bytes:
        """The bytes, checked against their id: what is remembered by id must be true of it."""
        if entry.edited:
            try:
                content = self._read_working(entry)
            except LinkInTheWay:
                content = None
            if content is None or blob_id(content, entry.oid) != entry.oid:
                raise Unavailable(
                    f"{show(entry.path)} changed while it was read", remedy="try again"
                )
            return content
        content = self.repository.read(entry.oid)
        if content is None:
            raise absent_object(f"the blob of {show(entry.path)}")
        if blob_id(content, entry.oid) != entry.oid:
            raise Unusable(f"the blob of {show(entry.path)} is damaged", remedy="run `git fsck`")
        return content

    def has_unstaged_edit(self, entry: GitEntry) -> bool:
        try:
            working = self._working(entry)
        except Unusable:
            return False
        if working is None or not working.is_file:
            return True
        # A filtered file never equals its blob, edited or not.
        return not self.equals(working, entry.oid) and not self._is_filtered(entry)

    def equals(self, entry: GitEntry, oid: str) -> bool:
        """A checkout that converts line ends differs from its blob with no edit."""
        if entry.oid == oid or not entry.edited or entry.size > self.max_file_bytes:
            return entry.oid == oid
        return blob_id(self.content(entry).replace(b"\r\n", b"\n"), oid) == oid

    def _is_filtered(self, entry: GitEntry) -> bool:
        return any(entry.path in each for each in self._filtered)

    @cached_property
    def _filtered(self) -> list[FilesWith]:
        """A filter may keep a file encrypted in git, so its working file is never given out."""
        return [self._files_with("filter=", seen) for seen in (_staged, self._working)]

    def _files_with(self, attribute: str, seen: Callable[[GitEntry], GitEntry | None]) -> FilesWith:
        files = {}
        for tracked in self.entries:
            folder, _, name = tracked.path.rpartition("/")
            entry = seen(tracked) if name == ATTRIBUTES_FILE else None
            if entry and entry.is_file and self.size(entry) <= self.max_file_bytes:
                files[folder] = self.content(entry)
        return FilesWith(attribute, files)

    def _working(self, entry: GitEntry) -> GitEntry | None:
        if not entry.is_file or entry.sparse or self._looks_unchanged(entry):
            return entry
        try:
            content = self._read_working(entry)
        except LinkInTheWay:
            return replace(entry, mode=SYMLINK)
        if content is None:
            return None
        oid = blob_id(content, entry.oid)
        return replace(entry, oid=oid, size=len(content), edited=oid != entry.oid)

    def _looks_unchanged(self, entry: GitEntry) -> bool:
        """Git's own test. It proves nothing of a file as young as the index."""
        if entry.intent_to_add or not entry.size or entry.mtime_ns >= self._index_written_ns:
            return False
        try:
            found = os.lstat(f"{self.repository.workdir}/{entry.path}")
        except (OSError, ValueError):
            return False
        return (found.st_mtime_ns, found.st_size) == (entry.mtime_ns, entry.size)

    @cached_property
    def _index_written_ns(self) -> int:
        try:
            return (self.repository.git_dir / "index").stat().st_mtime_ns
        except OSError:
            return 0

    def _read_working(self, entry: GitEntry) -> bytes | None:
        """At most one byte past the size limit, which is enough to make the file a finding."""
        assert self.repository.workdir is not None
        try:
            file = open_working_file(self.repository.workdir, entry.path)
            if file is None:
                return None
            with file:
                return file.read(min(os.fstat(file.fileno()).st_size, self.max_file_bytes + 1))
        except OSError as error:
            raise Unusable(
                f"the working file {show(entry.path)} cannot be read: {error.strerror}",
                remedy="make it readable, or exclude it",
            ) from None


def _staged(entry: GitEntry) -> GitEntry | None:
    return None if entry.intent_to_add else entry


def take_snapshot(
    repository: Repository, ref: str | None, unstaged: bool, max_file_bytes: int
) -> Snapshot:
    commit: str | None
    if ref is not None:
        commit = published_commit(repository, ref, "ref")
        entries, matches_head = repository.tree(commit), True
    elif repository.workdir is None:
        raise Unusable("a bare repository has no index", remedy="give a commit as `ref`, like HEAD")
    else:
        commit, entries = repository.resolve("HEAD"), repository.index()
        if commit is None:
            matches_head = all(entry.intent_to_add for entry in entries)
        else:
            matches_head = repository.index_matches(commit, entries)
    entries.sort(key=lambda entry: encode_path(entry.path))
    return Snapshot(repository, entries, commit, matches_head, unstaged, max_file_bytes)


def published_commit(repository: Repository, ref: str, field: str) -> str:
    """The commit of `ref`. A stash or a dropped commit may hold what was never meant to be seen."""
    remedy = "name a branch, a tag, or a commit on one"
    if ref.startswith("-") or show(ref) != ref:
        raise Refused(f"'{show(ref)}' cannot be a ref", field=field, remedy=remedy)
    commit = repository.resolve(ref) if ref else None
    if commit is None:
        raise SourceNotFound(f"the ref '{ref}' names no commit", field=field, remedy=remedy)
    if not repository.is_reachable(commit):
        raise Refused(
            f"'{ref}' is not reachable from HEAD, a branch or a tag", field=field, remedy=remedy
        )
    return commit

"""Review mode: the merge base, and the diff from it to what the call reads."""

import re
from dataclasses import dataclass

import pygit2
from msgspec.structs import replace

from ..errors import SourceNotFound
from ..git.refs import published_commit
from ..git.repository import CommitMessage, GitEntry
from ..leaks.rules import PRIVATE_KEY
from ..leaks.scanner import Leak
from ..paths.names import show
from ..source.opening import Source
from .changes import FileChange, side_text
from .rules import FileSelection

DIFF_NAME = "changes.diff"
_MOST_MESSAGES = 200
_HUNK = re.compile(rb"@@ -\d+(?:,\d+)? \+(\d+)")


@dataclass(frozen=True)
class Base:
    commit: str
    entries: dict[str, GitEntry]


@dataclass(frozen=True)
class FileDiff:
    """One file's part of the diff, under its new path; a deleted file's, under its last."""

    path: str
    content: bytes

    def changed_lines(self) -> list[int]:
        """The lines of the new file that were added, or that now follow a removed one."""
        changed, number = [], None
        for line in self.content.split(b"\n"):
            if hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif number:
                changed += [number] if line.startswith((b"+", b"-")) else []
                number += line.startswith((b"+", b" "))
        return list(dict.fromkeys(changed))


@dataclass(frozen=True)
class ReviewDiff:
    name: str
    content: bytes
    files: list[FileDiff]
    # Each with the path of the file whose part of the diff holds it, which is what a waiver names.
    leaks: list[tuple[str, Leak]]


def find_base(source: Source) -> Base | None:
    since, snapshot = source.request.since, source.snapshot
    if since is None:
        return None
    other = published_commit(snapshot.repository, since, "since")
    commit = snapshot.commit and snapshot.repository.merge_base(snapshot.commit, other)
    if not commit:
        raise SourceNotFound(
            f"there is no merge base with '{since}'",
            field="since",
            remedy="name a ref with a shared history; in a shallow clone, `git fetch --unshallow`",
        )
    return Base(commit, {entry.path: entry for entry in snapshot.repository.tree(commit)})


def commit_messages(source: Source, base: Base) -> list[CommitMessage]:
    """Of the newest commits since the merge base, the newest first. They are not scanned yet."""
    snapshot = source.snapshot
    assert snapshot.commit is not None
    return snapshot.repository.log(base.commit, snapshot.commit, _MOST_MESSAGES)


def make_diff(source: Source, selection: FileSelection) -> ReviewDiff | None:
    """The changes to the files that the rules admit. No other file is read, on either side."""
    parts: list[FileDiff] = []
    leaks: list[tuple[str, Leak]] = []
    size = lines = 0
    for change in selection.changes:
        source.call.check_cancelled()
        old, new = change.old, change.new
        before, after = side_text(source, old), side_text(source, new)
        if before is None and after is None:
            continue
        if new and new.edited and before and after and b"\r\n" not in before:
            after = after.replace(b"\r\n", b"\n")  # as the checkout's conversion would be undone
        path, part = _patch(change, before, after)
        found = list(source.scanner.scan(part))
        # A hunk can show lines of a key without the header that gives it away.
        if old and new and before and before != after and not _has_key(found):
            found += [Leak(PRIVATE_KEY, (1,))] if _has_key(source.scanner.scan(before)) else []
        for leak in found:
            leaks.append((path, replace(leak, lines=tuple(lines + line for line in leak.lines))))
        parts.append(FileDiff(path, part))
        size, lines = size + len(part), lines + part.count(b"\n")
        if size > source.snapshot.max_file_bytes:
            break
    content = b"".join(part.content for part in parts)
    return ReviewDiff(_free_name(source), content, parts, leaks) if parts else None


def _patch(change: FileChange, before: bytes | None, after: bytes | None) -> tuple[str, bytes]:
    old, new = change.old, change.new
    first, second = old or new, new or old
    assert first is not None and second is not None
    old_name, new_name = f"a/{show(first.path)}", f"b/{show(second.path)}"
    header = [f"diff --git {old_name} {new_name}"]
    if old is None:
        header.append(f"new file mode {second.mode:o}")
    elif new is None:
        header.append(f"deleted file mode {first.mode:o}")
    elif old.mode != new.mode:
        header += [f"old mode {old.mode:o}", f"new mode {new.mode:o}"]
    if first.path != second.path:
        header.append(f"similarity index {change.similarity}%")
        header += [f"rename from {old_name[2:]}", f"rename to {new_name[2:]}"]
    hunks = b""
    if (old and before is None) or (new and after is None):
        header.append(f"Binary files {old_name} and {new_name} differ")
    elif hunks := hunks_between(before or b"", after or b""):
        header.append(f"--- {old_name if old else '/dev/null'}")
        header.append(f"+++ {new_name if new else '/dev/null'}")
    return second.path, "".join(line + "\n" for line in header).encode() + hunks


def hunks_between(before: bytes, after: bytes) -> bytes:
    # A diff of two buffers obeys no configuration and no attribute.
    patch = pygit2.Patch.create_from(before, after, flag=pygit2.enums.DiffOption.FORCE_TEXT).data
    start = patch.find(b"\n@@ ")
    # libgit2 cuts a hunk's heading at a fixed length, which may be inside a character.
    return patch[start + 1 :].decode(errors="ignore").encode() if start >= 0 else b""


def _has_key(leaks: list[Leak] | tuple[Leak, ...]) -> bool:
    return any(leak.rule == PRIVATE_KEY for leak in leaks)


def _free_name(source: Source) -> str:
    taken = {entry.path for entry in source.snapshot.entries}
    name = DIFF_NAME
    while name in taken:
        name = "_" + name
    return name

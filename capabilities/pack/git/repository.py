"""What packing needs from a repository, whichever way it is read."""

import hashlib
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from ..errors import SourceNotFound, Unusable
from ..paths.names import show

GITLINK = 0o160000
SYMLINK = 0o120000


class GitEntry(Struct, frozen=True, gc=False):
    """A tracked path. Bytes of it that are not UTF-8 are surrogate escapes."""

    path: str
    mode: int
    oid: str
    intent_to_add: bool = False
    sparse: bool = False
    # What git saw of the working file when it last matched the blob.
    mtime_ns: int = 0
    size: int = 0
    # The content is the working file's: `oid` is its hash, and may not be in the repository.
    edited: bool = False

    @property
    def is_file(self) -> bool:
        return self.mode not in (GITLINK, SYMLINK)


class Repository(Protocol):
    git_dir: Path
    workdir: Path | None

    def index(self) -> list[GitEntry]:
        """The index's entries; raises if it is unmerged."""

    def index_matches(self, commit: str, entries: list[GitEntry]) -> bool:
        """Whether these entries of the index are just those of the commit."""

    def tree(self, commit: str) -> list[GitEntry]: ...

    def resolve(self, ref: str) -> str | None:
        """The commit that a ref names."""

    def is_reachable(self, commit: str) -> bool:
        """Whether HEAD, a branch or a tag leads to this commit."""

    def merge_base(self, one: str, other: str) -> str | None: ...

    def has(self, oid: str) -> bool: ...

    def size(self, oid: str) -> int | None:
        """A blob's size without its content, or None if it is absent."""

    def read(self, oid: str) -> bytes | None: ...

    def close(self) -> None: ...


PUBLISHED_REFS = ("refs/heads/", "refs/remotes/", "refs/tags/")


def blob_id(content: bytes, like: str) -> str:
    """Git's id for this content, in the same hash as the id `like`."""
    digest = hashlib.sha1(usedforsecurity=False) if len(like) == 40 else hashlib.sha256()
    digest.update(b"blob %d\0" % len(content))
    digest.update(content)
    return digest.hexdigest()


def no_repository() -> SourceNotFound:
    return SourceNotFound(
        "the folder is not a git repository, nor inside one",
        remedy="name a repository with -C, or run `git init` and `git add`",
    )


def unmerged(path: str) -> Unusable:
    return Unusable(
        f"the index is unmerged: {show(path)} has a conflict",
        remedy="resolve the conflicts and `git add` them, or give a commit as `ref`",
    )


def absent_object(what: str) -> SourceNotFound:
    return SourceNotFound(
        f"{what} is absent from the repository, as in a partial clone",
        remedy="fetch it (`git fetch --refetch --no-filter`); packing never fetches",
    )

"""The files of a working tree that git neither tracks nor ignores."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..errors import Unusable
from ..paths.names import decode_path, encode_path, show
from ..paths.patterns import GlobSet, read_ignore_file
from .configuration import CheckoutRules
from .repository import GITLINK, REGULAR, SYMLINK, GitEntry, Repository
from .worktree import read_rules_file

_IGNORE_FILE = ".gitignore"
_MOST_FILES = 200_000
# A second change this soon after the first may leave the times of a folder as they were.
_COARSEST_CLOCK_NS = 2 * 10**9

# Each ignore file after the folder that it speaks of, the strongest first.
Ignores = list[tuple[str, GlobSet]]


def find_untracked(
    repository: Repository,
    tracked: list[GitEntry],
    rules: CheckoutRules,
    check_cancelled: Callable[[], None],
) -> list[GitEntry]:
    """As `git ls-files --others --exclude-standard`. No file is opened, and no link followed."""
    assert repository.workdir is not None
    walk = _Walk(repository.workdir, tracked, rules)
    found = []
    for path, mode in walk.files(check_cancelled):
        found.append(GitEntry(path, mode, repository.null_id, intent_to_add=True, untracked=True))
        if len(found) > _MOST_FILES:
            raise Unusable(
                f"the folder holds more than {_MOST_FILES:,} untracked files",
                remedy="name a smaller folder with -C, or list what does not belong in .gitignore",
            )
    return found


class _Walk:
    def __init__(self, workdir: Path, tracked: list[GitEntry], rules: CheckoutRules) -> None:
        self._workdir = workdir
        self._top = os.path.join(os.fsencode(workdir), b"")
        self._started_ns = time.time_ns()
        self._rules = rules
        self._modes = {self._key(entry.path): entry.mode for entry in tracked}

    def files(self, check_cancelled: Callable[[], None]) -> Iterator[tuple[str, int]]:
        outside = [self._ignore_file("", content) for content in reversed(self._rules.ignores)]
        pending = [("", outside)]
        while pending:
            check_cancelled()
            prefix, ignores = pending.pop()
            items = self._listing(prefix)
            if prefix and ".git" in items and not self._holds_tracked_files(prefix):
                yield prefix.removesuffix("/"), GITLINK
                continue
            if _IGNORE_FILE in items:
                content = read_rules_file(self._workdir, prefix + _IGNORE_FILE) or b""
                ignores = [self._ignore_file(prefix, content), *ignores]
            for name, item in items.items():
                path = prefix + name
                mode = self._modes.get(self._key(path))
                if name.lower() == ".git" or mode == GITLINK:
                    continue
                if item.is_dir(follow_symlinks=False):
                    if not _is_ignored(ignores, path, is_folder=True):
                        pending.append((path + "/", ignores))
                elif mode is None and not _is_ignored(ignores, path, is_folder=False):
                    if item.is_symlink():
                        yield path, SYMLINK
                    elif item.is_file():
                        yield path, REGULAR

    def _listing(self, prefix: str) -> dict[str, os.DirEntry[bytes]]:
        folder = self._top + encode_path(prefix)
        # Git too goes on past a folder that it cannot open.
        with suppress(OSError):
            found = os.stat(folder)
            stamp = found.st_ino, found.st_mtime_ns, found.st_ctime_ns
            is_settled = max(stamp[1:]) < self._started_ns - _COARSEST_CLOCK_NS
            return _settled_listing(folder, stamp) if is_settled else _list(folder)
        return {}

    def _ignore_file(self, prefix: str, content: bytes) -> tuple[str, GlobSet]:
        try:
            return prefix, read_ignore_file(content, ignore_case=self._rules.ignore_case)
        except ValueError as error:
            raise Unusable(f"in {show(prefix + _IGNORE_FILE)}, {error}") from None

    def _holds_tracked_files(self, prefix: str) -> bool:
        return any(path.startswith(self._key(prefix)) for path in self._modes)

    def _key(self, path: str) -> str:
        return decode_path(encode_path(path).lower()) if self._rules.ignore_case else path


def _list(folder: bytes) -> dict[str, os.DirEntry[bytes]]:
    with os.scandir(folder) as items:
        return {decode_path(item.name): item for item in items}


@lru_cache(maxsize=16_384)
def _settled_listing(folder: bytes, stamp: tuple[int, int, int]) -> dict[str, os.DirEntry[bytes]]:
    """As in git's untracked cache: a folder holds the same names until its times change."""
    return _list(folder)


def _is_ignored(ignores: Ignores, path: str, *, is_folder: bool) -> bool:
    for prefix, globs in ignores:
        verdict = globs.verdict(path[len(prefix) :], is_folder=is_folder)
        if verdict is not None:
            return verdict
    return False

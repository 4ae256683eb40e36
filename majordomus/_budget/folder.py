"""A shelf in a folder, which the processes of one user can share without a server.

A file's first line holds the format's version, the expiry and the value's length. Its time of
last change is its expiry too, so that a sweep opens nothing.
"""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from time import time

from .._errors import Refused

_FORMAT_VERSION = 1
_MAGIC = b"majordomus-result"
_OUR_FILE = re.compile(r"[0-9a-f]{64}\.(result|\w+\.partial)")
# A writer that has been at one file this long has died.
_ABANDONED_SECONDS = 600
_LONGEST_SECONDS = 10 * 365 * 24 * 3600


class FolderShelf:
    """Its keys are SHA-256 digests. It touches no file that it did not name."""

    def __init__(self, folder: Path, max_entries: int, max_bytes: int) -> None:
        self._folder = folder
        self._max_entries = max_entries
        self._max_bytes = max_bytes

    def get(self, key: str) -> bytes | None:
        path = self._folder / f"{key}.result"
        try:
            with path.open("rb") as file:
                if not _is_ours(os.fstat(file.fileno())):
                    return None
                magic, version, *rest = file.readline().split()
                if magic == _MAGIC and int(version) > _FORMAT_VERSION:
                    raise Refused(
                        "a newer majordomus wrote this result to results.dir",
                        remedy="upgrade this one, or give each its own folder",
                    )
                value = file.read()
            expiry, length = rest
            # A power cut can leave a file with its name and without its end.
            if magic == _MAGIC and float(expiry) > time() and int(length) == len(value):
                return value
            path.unlink()
        except (OSError, ValueError):
            pass
        return None

    def put(self, key: str, value: bytes, ttl: float) -> bool:
        if len(value) > self._max_bytes:
            return False
        expiry = time() + min(ttl, _LONGEST_SECONDS)
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._write(key, value, expiry)
            self._sweep(f"{key}.result")
        except OSError:
            return False
        return True

    def _write(self, key: str, value: bytes, expiry: float) -> None:
        descriptor, partial = tempfile.mkstemp(".partial", f"{key}.", self._folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(b"%b %d %.3f %d\n" % (_MAGIC, _FORMAT_VERSION, expiry, len(value)))
                file.write(value)
            os.utime(partial, (expiry, expiry))
            os.replace(partial, self._folder / f"{key}.result")
        finally:
            Path(partial).unlink(missing_ok=True)

    def _sweep(self, newest: str) -> None:
        """Remove what has expired, and then the oldest until the rest is within the bounds."""
        now = time()
        files = []
        for entry in os.scandir(self._folder):
            if not _OUR_FILE.fullmatch(entry.name):
                continue
            with suppress(OSError):  # another process sweeps too
                status = entry.stat(follow_symlinks=False)
                is_partial = entry.name.endswith(".partial")
                if status.st_mtime + is_partial * _ABANDONED_SECONDS <= now:
                    os.unlink(entry)
                elif not is_partial:
                    files.append(
                        (entry.name == newest, status.st_mtime, status.st_size, entry.path)
                    )
        total = 0
        for count, (is_newest, _, size, path) in enumerate(sorted(files, reverse=True), 1):
            total += size
            if not is_newest and (count > self._max_entries or total > self._max_bytes):
                with suppress(OSError):
                    os.unlink(path)


def _is_ours(status: os.stat_result) -> bool:
    """In a folder that others can write to, a file of theirs is not a result of ours."""
    return not hasattr(os, "geteuid") or status.st_uid == os.geteuid()

"""Files in the working tree, reached through no symbolic link."""

import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO

from ..paths.names import encode_path

# Git ignores a larger file of attributes or ignore patterns.
LARGEST_RULES_FILE = 100 * 1024 * 1024


class LinkInTheWay(Exception):
    """The file, or a folder above it, is a symbolic link."""


def open_working_file(workdir: Path, path: str) -> BinaryIO | None:
    """None if no regular file is there."""
    steps = _steps(path)
    if not steps:
        return None
    try:
        descriptor = _descend(workdir, steps)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        return os.fdopen(descriptor, "rb")
    os.close(descriptor)
    return None


def read_working_link(workdir: Path, path: str) -> bytes | None:
    """Where the link points. None if no link is there, or a folder above it is one."""
    steps = _steps(path)
    link = workdir.resolve().joinpath(*steps)
    try:
        is_inside = steps and os.path.realpath(link.parent) == str(link.parent)
        return os.readlink(os.fsencode(link)) if is_inside else None
    except OSError:
        return None


def read_rules_file(workdir: Path, path: str) -> bytes | None:
    """A `.gitignore` or `.gitattributes` as git reads it: not through a link, nor at any cost."""
    try:
        file = open_working_file(workdir, path)
        if file is None:
            return None
        with file:
            return file.read() if os.fstat(file.fileno()).st_size < LARGEST_RULES_FILE else None
    except (LinkInTheWay, OSError):
        return None


def _steps(path: str) -> list[str]:
    """None of a path that leaves the tree. Git writes none such, but anyone can write an index."""
    steps = [os.fsdecode(step) for step in encode_path(path).split(b"/")]
    return [] if any(step.lower() in ("", ".", "..", ".git") for step in steps) else steps


def _descend(workdir: Path, steps: list[str]) -> int:
    if os.open not in os.supports_dir_fd:
        file = workdir.resolve().joinpath(*steps)
        if file.resolve() != file:
            raise LinkInTheWay
        return os.open(file, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    # Each step is opened from the one before, so a link cannot be slipped in meanwhile.
    descriptor = os.open(workdir, os.O_RDONLY)
    for step in steps:
        above = descriptor
        try:
            descriptor = os.open(step, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=above)
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.EMLINK):
                raise LinkInTheWay from None
            raise
        finally:
            os.close(above)
    return descriptor

"""Replacing a pack's folder, so that whenever the work stops, one whole pack is there."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from majordomus import Refused

from ..formats.manifest import MANIFEST_FILE, BadManifest, decode_manifest
from ..locks import turn_at
from ..paths.names import show

_DESKTOP_FILES = (
    ".ds_store",
    ".localized",
    "icon\r",
    "thumbs.db",
    "ehthumbs.db",
    "desktop.ini",
    ".directory",
)
_CURRENT_FOLDER = -100
_EXCHANGE = 2
_CANNOT_EXCHANGE = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM)


def check_destination(out: Path, wait: Callable[[], None]) -> None:
    """Put right what a killed build left, and refuse a folder that is not ours to replace."""
    if out.parent.is_dir():
        with turn_at(out.parent, wait):
            _recover(out)
            _refuse_foreign(out)


@contextmanager
def replacing(out: Path, wait: Callable[[], None]) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `out` if the block succeeds."""
    out.parent.mkdir(parents=True, exist_ok=True)
    fresh, aside = _beside(out, "new"), _beside(out, "old")
    with turn_at(out.parent, wait):
        _recover(out)
        fresh.mkdir()
        try:
            if out.is_dir():
                shutil.copymode(out, fresh)
            yield fresh
            _refuse_foreign(out)
            if not out.exists():
                fresh.rename(out)
            elif not exchange(fresh, out):
                out.rename(aside)
                fresh.rename(out)
        finally:
            _recover(out)


def exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step; false if this system cannot."""
    if os.name != "posix":
        return False
    import ctypes

    system = ctypes.CDLL(None, use_errno=True)
    first, second = os.fsencode(one), os.fsencode(other)
    if hasattr(system, "renameat2"):
        failed = system.renameat2(_CURRENT_FOLDER, first, _CURRENT_FOLDER, second, _EXCHANGE)
    elif hasattr(system, "renamex_np"):
        failed = system.renamex_np(first, second, _EXCHANGE)
    else:
        return False
    code = ctypes.get_errno()
    if failed and code not in _CANNOT_EXCHANGE:
        raise OSError(code, os.strerror(code))
    return not failed


def is_desktop_file(file: Path) -> bool:
    """Whether a file manager left it, just because someone looked at the folder."""
    name = file.name
    is_companion = name.startswith("._") and os.path.lexists(file.with_name(name[2:] or name))
    return (name.lower() in _DESKTOP_FILES or is_companion) and file.is_file()


def _beside(out: Path, role: str) -> Path:
    return out.with_name(f".{out.name}.majordomus-{role}")


def _recover(out: Path) -> None:
    aside, fresh = _beside(out, "old"), _beside(out, "new")
    if aside.is_dir() and not aside.is_symlink() and not out.exists():
        aside.rename(out)
    if fresh.exists():
        shutil.rmtree(fresh)
    # Only a whole pack may bear the name that is put back.
    if aside.exists():
        shutil.rmtree(aside.rename(fresh))


def _refuse_foreign(out: Path) -> None:
    if not out.exists():
        return
    name = show(str(out))
    remedy = "name a new or empty folder, or an earlier pack; nothing was changed"
    if not out.is_dir():
        raise Refused(f"{name} is not a folder", field="out", remedy=remedy)
    ours: set[str] = set()
    if (out / MANIFEST_FILE).is_file():
        try:
            manifest = decode_manifest((out / MANIFEST_FILE).read_bytes())
        except BadManifest as problem:
            raise Refused(f"in {name}, {problem}", field="out", remedy=remedy) from None
        ours = {MANIFEST_FILE, *(written.file for written in manifest.written)}
    for held in sorted(out.iterdir()):
        if is_desktop_file(held):
            continue
        if held.name not in ours or held.is_symlink() or not held.is_file():
            detail = f"{name} holds {show(held.name)}, which is no part of a pack"
            if not ours:
                detail += f": there is no {MANIFEST_FILE} beside it"
            raise Refused(detail, field="out", remedy=remedy)

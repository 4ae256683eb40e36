"""Changing another program's file: wholly or not at all."""

import codecs
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from majordomus import InvalidInput, Refused

_BY_HAND = "or add what `install --print` gives by hand"


def update_file(path: Path, edit: Callable[[str], str]) -> bool:
    """Whether it changed. It keeps its BOM, its line ends and its mode, and a link stays a link."""
    target = Path(os.path.realpath(path))
    try:
        before = target.read_bytes() if target.exists() else b""
        after = _edited(before, edit)
        if after != before:
            _replace(target, after)
    except OSError as error:
        detail = f"cannot change {path}: {error.strerror}"
        raise Refused(detail, remedy=f"make it a file that you may write, {_BY_HAND}") from None
    except (ValueError, RecursionError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        detail = f"{path} is left as it is: {cause}"
        raise InvalidInput(detail, remedy=f"correct the file, {_BY_HAND}") from None
    return after != before


def _edited(data: bytes, edit: Callable[[str], str]) -> bytes:
    text = data.decode("utf-8-sig")
    ending = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
    edited = edit(text.replace(ending, "\n")).replace("\n", ending)
    return edited.encode("utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8")


def _replace(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".majordomus-") as folder:
        new = Path(folder, target.name)
        with new.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            target.open("r+b").close()  # a rename would pass over a file that is read-only
            shutil.copymode(target, new)
        new.replace(target)

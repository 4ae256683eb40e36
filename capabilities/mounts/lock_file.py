"""The lock file: what each mount offered when it was last asked."""

import codecs
import json
import os
from pathlib import Path

import msgspec

from majordomus import RegistryError, Unavailable

from .offers import Offering

FORMAT_VERSION = 1


class _LockHead(msgspec.Struct):
    version: int


class _LockFile(_LockHead):
    mounts: dict[str, Offering]


def read_lock(file: Path) -> dict[str, Offering]:
    """By mount. Empty if there is no such file."""
    try:
        data = file.read_bytes()
        if (encoding := json.detect_encoding(data)) != "utf-8":  # as an editor has saved it
            data = data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
        data.decode()
        if (version := msgspec.json.decode(data, type=_LockHead).version) > FORMAT_VERSION:
            raise RegistryError([f"{file}: version {version} is too new; upgrade majordomus"])
        return msgspec.json.decode(data, type=_LockFile).mounts
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or str(error).replace("`", "")
        fault = f"{file}: cannot be read as a lock file: {cause}; delete it, and run `mounts lock`"
        raise RegistryError([fault]) from None


def write_lock(file: Path, offerings: dict[str, Offering]) -> None:
    """Indented, so that a review shows each change. A reader sees the old file or the new."""
    text = msgspec.json.format(msgspec.json.encode(_LockFile(FORMAT_VERSION, offerings)), indent=1)
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_bytes(text + b"\n")
        draft.replace(file)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise Unavailable(f"{file} cannot be written: {error.strerror}") from None

"""Whole results, kept for a while under a handle that only their caller can use."""

import enum
import hashlib
import secrets
from typing import TYPE_CHECKING

import msgspec

from .._call import Caller
from .._config.sections import ResultSettings
from .._errors import NotFound, Refused, Unavailable
from .._stores import Shelf
from .folder import FolderShelf

if TYPE_CHECKING:
    from .._execution.executor import Executor

READ = "results.read"

_FORMAT_VERSION = 1
_HANDLE_BYTES = 16
_MOST_RESULTS = 10_000


class NoHandle(enum.Enum):
    """Why a result was not kept."""

    NO_STORE = "this process keeps no results unless results.dir is set"
    TOO_LARGE = "the result is larger than results.max_bytes"
    STORE_DOWN = "the store is down"
    FOLDER_UNWRITABLE = "results.dir cannot be written"


class _Version(msgspec.Struct):
    version: int


class _Label(_Version):
    """The first line of a kept result."""

    capability: str
    caller: str
    local: bool
    repos: tuple[str, ...] | None


def keep(executor: "Executor", caller: Caller, capability_id: str, body: bytes) -> str | NoHandle:
    settings: ResultSettings = executor.service.settings["results"]
    if settings.dir is None and not (executor.outlives_call or executor.store.shared):
        return NoHandle.NO_STORE
    label = _Label(_FORMAT_VERSION, capability_id, caller.name, caller.local, caller.repos)
    kept = b"%b\n%b" % (msgspec.json.encode(label), body)
    if len(kept) > settings.max_bytes:
        return NoHandle.TOO_LARGE
    handle = secrets.token_hex(_HANDLE_BYTES)
    if _shelf(executor).put(_key(handle), kept, settings.ttl_seconds):
        return handle
    return NoHandle.STORE_DOWN if settings.dir is None else NoHandle.FOLDER_UNWRITABLE


def fetch(executor: "Executor", caller: Caller, handle: str) -> bytes:
    """Another caller's handle gets the same answer as one that never was."""
    if kept := _shelf(executor).get(_key(handle)):
        label, _, body = kept.partition(b"\n")
        if msgspec.json.decode(label, type=_Version).version > _FORMAT_VERSION:
            raise Refused(
                "a newer majordomus kept this result", remedy="upgrade this one, or read it there"
            )
        if _may_read(executor, caller, msgspec.json.decode(label, type=_Label)):
            return body
    settings: ResultSettings = executor.service.settings["results"]
    if settings.dir is None and executor.store.is_down:
        raise Unavailable(
            "the store that keeps results is down",
            remedy="try again later, or make the first call with a larger budget",
        )
    seconds = settings.ttl_seconds
    raise NotFound(
        "no result is kept under this handle: it has expired, or was not made for this caller",
        field="handle",
        remedy=f"make the first call again for a new handle; each lasts up to {seconds:g} s",
    )


def _may_read(executor: "Executor", caller: Caller, label: _Label) -> bool:
    capability = executor.service.capabilities.get(label.capability)
    if capability is None or (label.caller, label.local) != (caller.name, caller.local):
        return False
    if label.repos is None:
        return caller.repos is None and caller.may_use(capability)
    return all(map(caller.may_use_repo, label.repos)) and caller.may_use(capability)


def _shelf(executor: "Executor") -> Shelf:
    settings: ResultSettings = executor.service.settings["results"]
    if settings.dir is not None:
        return FolderShelf(settings.dir, _MOST_RESULTS, settings.max_bytes)
    return executor.store.shelf("results", max_entries=_MOST_RESULTS, max_bytes=settings.max_bytes)


def _key(handle: str) -> str:
    """A digest is a safe file name whatever the handle holds, and a listing shows no handle."""
    return hashlib.sha256(handle.encode()).hexdigest()

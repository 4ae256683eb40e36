"""What was learnt about blobs and texts, kept in memory, on disk or in the shared store."""

import os
import threading
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

import msgspec

from majordomus import CallContext
from majordomus._registry import executor_of

if TYPE_CHECKING:
    import sqlite3

T = TypeVar("T")

# Raise it when a record's fields or meaning change, or a block's format: old ones then go unused.
_VERSION = 1
_MOST_IN_MEMORY = 200_000
_MOST_ON_DISK = 1_000_000
_TTL_SECONDS = 30 * 24 * 3600
_KEYS_A_QUERY = 900
_CHECKSUM_BYTES = 4


class Shelf(Protocol):
    """Neither method raises: a shelf that is out of order has nothing on it."""

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...

    def put_many(self, items: Mapping[str, bytes], ttl: float) -> object: ...


class Memo:
    """Shelves, the nearest first. Each record is sealed, so a damaged one is only a miss."""

    def __init__(self, shelves: list[Shelf]) -> None:
        self._shelves = shelves

    def recall(self, kind: str, names: Iterable[str], as_type: type[T]) -> dict[str, T]:
        decode = msgspec.msgpack.Decoder(as_type).decode
        wanted = {_key(kind, name): name for name in names}
        found = {}
        for depth, shelf in enumerate(self._shelves):
            keys = list(wanted)
            sound = {}
            for key, sealed in zip(keys, shelf.get_many(keys) if keys else [], strict=True):
                if sealed is not None and sealed == _seal(key, sealed[_CHECKSUM_BYTES:]):
                    with suppress(msgspec.DecodeError):
                        found[wanted[key]] = decode(sealed[_CHECKSUM_BYTES:])
                        sound[key] = sealed
                        del wanted[key]
            _put(self._shelves[:depth], sound)
        return found

    def remember(self, kind: str, records: Mapping[str, object]) -> None:
        encode = msgspec.msgpack.Encoder().encode
        keyed = ((_key(kind, name), record) for name, record in records.items())
        _put(self._shelves, {key: _seal(key, encode(record)) for key, record in keyed})


def memo_for(call: CallContext) -> Memo:
    shelves: list[Shelf] = [call.state]
    if call.settings.cache_dir is not None:
        shelves.append(DiskShelf(call.settings.cache_dir))
    store = executor_of(call.registry).store
    if store.shared:
        shelves.append(store)
    return Memo(shelves)


class MemoryShelf:
    """Bounded: the records that were used longest ago go first."""

    def __init__(self, most: int = _MOST_IN_MEMORY) -> None:
        self._most = most
        self._records: dict[str, bytes] = {}
        self._lock = threading.Lock()

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        with self._lock:
            used = {key: self._records.pop(key) for key in keys if key in self._records}
            self._records.update(used)
        return [used.get(key) for key in keys]

    def put_many(self, items: Mapping[str, bytes], ttl: float) -> None:
        with self._lock:
            self._records.update(items)
            excess = max(len(self._records) - self._most, 0)
            for key in list(islice(self._records, excess)):
                del self._records[key]


class DiskShelf:
    """An SQLite file, which processes can share. A damaged one is started afresh."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / f"pack-memo-{_VERSION}.sqlite3"

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        import sqlite3

        found: dict[str, object] = {}
        with suppress(sqlite3.Error, OSError), closing(self._connect()) as database:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[start : start + _KEYS_A_QUERY]
                query = f"SELECT key, record FROM memo WHERE key IN ({','.join('?' * len(some))})"
                found.update(database.execute(query, some))
        return [each if isinstance(each, bytes) else None for each in map(found.get, keys)]

    def put_many(self, items: Mapping[str, bytes], ttl: float) -> None:
        import sqlite3

        with suppress(sqlite3.Error, OSError):
            try:
                self._write(items)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_READONLY):
                    return
                self._file.unlink()
                self._write(items)

    def _write(self, items: Mapping[str, bytes]) -> None:
        with closing(self._connect()) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, record BLOB)")
            database.executemany("INSERT OR REPLACE INTO memo VALUES (?, ?)", items.items())
            database.execute(
                "DELETE FROM memo WHERE rowid <= (SELECT max(rowid) FROM memo) - ?", [_MOST_ON_DISK]
            )

    def _connect(self) -> "sqlite3.Connection":
        import sqlite3

        os.makedirs(self._file.parent, mode=0o700, exist_ok=True)
        return sqlite3.connect(self._file, timeout=2)


def _key(kind: str, name: str) -> str:
    return f"pack:{_VERSION}:{kind}:{name}"


def _seal(key: str, record: bytes) -> bytes:
    return zlib.crc32(key.encode() + record).to_bytes(_CHECKSUM_BYTES) + record


def _put(shelves: list[Shelf], items: Mapping[str, bytes]) -> None:
    if items:
        for shelf in shelves:
            shelf.put_many(items, _TTL_SECONDS)

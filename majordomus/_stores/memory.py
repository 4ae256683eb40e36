"""The default store: this process's memory."""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from time import monotonic

_LOOSE_ENTRIES = 500_000
_LOOSE_BYTES = 64 * 1024 * 1024


class MemoryShelf:
    def __init__(self, max_entries: int, max_bytes: int) -> None:
        self._max_entries = max_entries
        self._max_bytes = max_bytes
        self._bytes = 0
        self._entries: OrderedDict[str, tuple[bytes, float]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> bytes | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None or entry[1] <= monotonic():
                self._drop(key)
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: str, value: bytes, ttl: float) -> bool:
        if len(value) > self._max_bytes:
            return False
        now = monotonic()
        with self._lock:
            self._drop(key)
            self._entries[key] = value, now + ttl
            self._bytes += len(value)
            while self._entries:
                oldest, (_, expiry) = next(iter(self._entries.items()))
                fits = len(self._entries) <= self._max_entries and self._bytes <= self._max_bytes
                if fits and expiry > now:
                    break
                self._drop(oldest)
        return True

    def _drop(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._bytes -= len(entry[0])


class MemoryStore:
    shared = False
    is_down = False

    def __init__(self) -> None:
        self._shelves: dict[str, MemoryShelf] = {}
        self._loose = MemoryShelf(_LOOSE_ENTRIES, _LOOSE_BYTES)
        self._windows: dict[str, tuple[int, float]] = {}
        self._lock = threading.Lock()

    def shelf(self, name: str, *, max_entries: int, max_bytes: int) -> MemoryShelf:
        return self._shelves.setdefault(name, MemoryShelf(max_entries, max_bytes))

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self._loose.get(key) for key in keys]

    def put_many(self, items: Mapping[str, bytes], ttl: float) -> bool:
        kept = [self._loose.put(key, value, ttl) for key, value in items.items()]
        return all(kept)

    def count(self, key: str, window: float) -> tuple[int, float]:
        now = monotonic()
        with self._lock:
            events, end = self._windows.get(key, (0, now))
            if end <= now:
                events, end = 0, now + window
            self._windows[key] = events + 1, end
        return events + 1, end - now

    def close(self) -> None:
        """Memory holds nothing open."""

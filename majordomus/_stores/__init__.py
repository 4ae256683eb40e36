"""Where cached results, result handles, rate counts and memos live: in memory, or in Redis."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from .._config.sections import StoreSettings


class Shelf(Protocol):
    """Values that expire, bounded in number and in bytes. The oldest go first."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes, ttl: float) -> bool:
        """Whether the value was kept."""


class Store(Protocol):
    """No method raises: a store that is down misses, and keeps nothing."""

    shared: bool
    """Whether other processes see it. Then each method waits on the network."""

    @property
    def is_down(self) -> bool:
        """Whether the last attempt to reach it failed."""

    def shelf(self, name: str, *, max_entries: int, max_bytes: int) -> Shelf: ...

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...

    def put_many(self, items: Mapping[str, bytes], ttl: float) -> bool: ...

    def count(self, key: str, window: float) -> tuple[int, float]:
        """Count one event. Gives the events in the key's window, and its seconds left."""

    def close(self) -> None: ...


def open_store(settings: StoreSettings, namespace: str) -> Store:
    if settings.url is None:
        from .memory import MemoryStore

        return MemoryStore()
    from .remote import RemoteStore

    return RemoteStore(settings.url, settings.timeout_seconds, namespace)

"""Summaries that were already written.

A model words a summary differently each time, which would change the start of every request.
"""

import threading
from collections import OrderedDict

_MAX_ENTRIES = 512


class SummaryCache:
    """The most recently used summaries, by the hash of the request that made them."""

    def __init__(self) -> None:
        self._entries: OrderedDict[bytes, str] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: bytes) -> str | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def put(self, key: bytes, summary: str) -> None:
        with self._lock:
            self._entries[key] = summary
            if len(self._entries) > _MAX_ENTRIES:
                self._entries.popitem(last=False)

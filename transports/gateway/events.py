"""A stream of server-sent events: bytes in, bytes out, whole events only.

Half an event is never passed on, so that an error can follow wherever the upstream breaks off.
"""

import re
from typing import Any

from msgspec import Raw

from .apis import CHAT, Api
from .objects import as_event, encode, member_at, read_leniently, with_meta

_EVENT_END = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")
_LONGEST_END = 4
_DATA = b"data:"
_DONE = b"[DONE]"
_ENVELOPE = ("id", "object", "created", "model")


class EventRelay:
    """With a `meta`, a chunk that may be the last waits for the next event. No other does.

    A stream `has_begun` with the first event that says something, other than an `error`.
    """

    def __init__(self, meta: Raw | None, api: Api = CHAT) -> None:
        self.has_begun = False
        self.is_done = False
        self.error: Any = None
        self.count = 0
        self._api = api
        self._meta = meta
        self._buffer = bytearray()
        self._held = b""
        self._last: dict[str, Any] = {}
        self._finished: dict[str, bool] = {}

    @property
    def has_failed(self) -> bool:
        return bool(self.error)

    @property
    def pending_bytes(self) -> int:
        return len(self._buffer)

    @property
    def is_complete(self) -> bool:
        """Some servers send no `[DONE]`. Then each choice must have said why it ended."""
        all_finished = bool(self._finished) and all(self._finished.values())
        return self.is_done or self.has_failed or all_finished

    def feed(self, chunk: bytes) -> bytes:
        """What to send on, now that this has come."""
        searched = max(0, len(self._buffer) - _LONGEST_END)
        self._buffer += chunk
        ends = [match.end() for match in _EVENT_END.finditer(self._buffer, searched)]
        ready, start = [], 0
        for end in ends:
            if not self.is_done:
                ready.append(self._pass(bytes(self._buffer[start:end])))
            start = end
        del self._buffer[:start]
        return b"".join(ready)

    def finish(self) -> bytes:
        """What is left to send at the end, where the last event may lack its blank line."""
        data = _data_of(bytes(self._buffer))
        is_event = data == _DONE or isinstance(read_leniently(data), dict)
        ready = self._pass(bytes(self._buffer).rstrip() + b"\n\n") if is_event else b""
        return ready + (self._last_chunk() if self.is_complete else self.release())

    def release(self) -> bytes:
        held, self._held = self._held, b""
        return held

    def _pass(self, event: bytes) -> bytes:
        data = _data_of(event)
        if not data:  # a comment that keeps the connection alive
            return event
        if data == _DONE:
            self.is_done = True
            return self._last_chunk() + event
        ready = self.release()
        chunk = read_leniently(data)
        if not isinstance(chunk, dict):
            return ready + event
        self._last = chunk
        self.count += 1
        self.error = self.error or _error_of(chunk)
        kind = chunk.get("type")
        if not self.has_failed and kind not in self._api.opening_events:
            self.has_begun = True
        if kind in self._api.last_events:
            self.is_done, self._held = True, event
            return ready + self._last_chunk()
        self._note_choices(chunk.get("choices"))
        if self._meta is not None and self.is_complete and not self.has_failed:
            self._held = event
            return ready
        return ready + event

    def _note_choices(self, choices: Any) -> None:
        for choice in choices if isinstance(choices, list) else ():
            if isinstance(choice, dict):
                index = str(choice.get("index", 0))
                ended = bool(choice.get("finish_reason"))
                self._finished[index] = ended or self._finished.get(index, False)

    def _last_chunk(self) -> bytes:
        """The held chunk with the records, or else one more chunk that only carries them."""
        meta, self._meta = self._meta, None
        held = self.release()
        if meta is None or self.has_failed or (self._api.last_events and not held):
            return held
        if held:
            chunk, data = self._last, _data_of(held).replace(b"\n", b" ")
        else:
            chunk = {name: self._last[name] for name in _ENVELOPE if name in self._last}
            # With no choice at all, the usual `chunk.choices[0]` would fail.
            chunk["choices"] = [{"index": 0, "delta": {}, "finish_reason": None}]
            data = encode(chunk)
        others = [line + b"\n" for line in held.splitlines() if line and not line.startswith(_DATA)]
        return b"".join(others) + as_event(with_meta(data, chunk, meta))


def _error_of(chunk: dict[str, Any]) -> Any:
    flat = chunk if chunk.get("type") == "error" else None
    return chunk.get("error") or member_at(chunk, "response", "error") or flat


def _data_of(event: bytes) -> bytes:
    lines = [line[len(_DATA) :] for line in event.splitlines() if line.startswith(_DATA)]
    return b"\n".join(lines).strip()

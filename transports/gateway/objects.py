"""JSON objects whose members pass through as they were spelt."""

import json
from typing import Any

import msgspec
from msgspec import Raw

Members = dict[str, Raw]

encode = msgspec.json.Encoder().encode
decode_members = msgspec.json.Decoder(Members).decode


def read_leniently(data: bytes) -> Any:
    """The value that a Python client would read, or None. Servers write `-Infinity` for a log
    probability, and half a character for a token, and neither is JSON."""
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        pass
    try:
        return json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None


def with_meta(data: bytes, value: dict[str, Any], meta: Raw) -> bytes:
    """`data`, which is the JSON of `value`, with the members of `meta` in its `_meta`."""
    if value and "_meta" not in value:
        return b'%b,"_meta":%b}' % (data.rstrip()[:-1], bytes(meta))
    theirs = value["_meta"] if isinstance(value.get("_meta"), dict) else {}
    merged = {**value, "_meta": {**theirs, **msgspec.json.decode(meta)}}
    return json.dumps(merged, separators=(",", ":")).encode()


def member_at(value: Any, *names: str) -> Any:
    """What stands under these names in another's JSON, or None, whatever shape it has."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def positive(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None


def as_event(data: bytes) -> bytes:
    return b"data: %b\n\n" % data

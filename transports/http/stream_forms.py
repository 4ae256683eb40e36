"""The two forms of an answer that comes in parts: JSON Lines and server-sent events.

This file loads no server, so that a client can read a stream with it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from majordomus import Unavailable
from majordomus.extend import error_from_json

from ..web import EVENT_STREAM, JSON

JSON_LINES = "application/jsonl"
# No JSON value starts so. An item can therefore not pass for an error, nor an error for an item.
ERROR_PREFIX = b"error: "

_STREAM_FORMS = (JSON, JSON_LINES, "application/x-ndjson", "application/ndjson", EVENT_STREAM)
_QUALITY = re.compile(r";\s*q=([01](?:\.[0-9]*)?)")
# JSON allows these within a string, and readers such as httpx's `iter_lines` end a line at them.
_LINE_BREAKS = {each.encode(): b"\\u%04x" % ord(each) for each in "\x85\u2028\u2029"}


def form_for(accept: str, *, is_stream: bool) -> str:
    """The media type of the answer. Only a caller who takes no JSON gets a result as events."""
    accept = accept.lower()
    if not is_stream and EVENT_STREAM not in accept:
        return JSON
    qualities = {
        each.partition(";")[0].strip(): float(found[1]) if (found := _QUALITY.search(each)) else 1
        for each in accept.split(",")
    }
    named = [each for each in qualities if each in _STREAM_FORMS and qualities[each]]
    if not is_stream:
        takes_json = any(map(qualities.get, (JSON, "application/*", "*/*")))
        return EVENT_STREAM if EVENT_STREAM in named and not takes_json else JSON
    return max(named, key=qualities.__getitem__, default=JSON)


def lines(values: Sequence[bytes]) -> bytes:
    return _without_breaks(b"\n".join([*values, b""]))


def events(values: Sequence[bytes], name: bytes = b"") -> bytes:
    head = b"event: %b\ndata: " % name if name else b"data: "
    return _without_breaks(b"".join([head + each + b"\n\n" for each in values]))


def read_lines(chunks: Iterable[bytes]) -> Iterator[Any]:
    """The items of an answer in JSON Lines, and then its error if it has one.

    `chunks` must raise if the connection breaks, as every HTTP client's body does.
    """
    rest = bytearray()
    for chunk in chunks:
        rest += chunk
        if b"\n" in chunk:
            *whole, rest = rest.split(b"\n")
            for line in whole:
                if line.startswith(ERROR_PREFIX):
                    raise error_from_json(msgspec.json.decode(line[len(ERROR_PREFIX) :]))
                yield msgspec.json.decode(line)
    if rest:
        raise Unavailable("the stream broke off within an item")


def _without_breaks(data: bytes) -> bytes:
    if not data.isascii():
        for raw, escaped in _LINE_BREAKS.items():
            data = data.replace(raw, escaped)
    return data

"""Reading JSON so that what is kept of it is written again unchanged, and naming its places."""

import json
import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
_PLAIN_KEY = re.compile(r"[^\W\d][\w-]*")
_START = re.compile(r'\ufeff?[ \t\r\n]*[\[{"\d-]')
_encode_string = json.JSONEncoder(ensure_ascii=False).encode


class Number(str):
    """A number as it was spelled: `1.10` and `1e400` do not survive a float."""


class Members(list[tuple[str, Any]]):
    """An object's members in order. A dict would lose a repeated key."""


_decode = json.JSONDecoder(
    object_pairs_hook=Members, parse_float=Number, parse_int=Number, parse_constant=Number
).decode


def may_be_json(text: str) -> bool:
    return _START.match(text) is not None


def parse(text: str) -> Any | None:
    """The object, list, string or number that `text` holds, or None."""
    if not may_be_json(text):
        return None
    try:
        return _decode(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None


def quote(text: str) -> str:
    """A JSON string. A lone surrogate stays escaped, since UTF-8 cannot carry it."""
    quoted = _encode_string(text)
    if quoted.isascii():
        return quoted
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def key_name(key: str) -> str:
    """A key as a record can carry it."""
    return key if key.isascii() else key.encode(errors="backslashreplace").decode()


def child_path(path: str, step: str | int) -> str:
    """The path one step below `path`: `data.items[0]`, `data["a.b"]`. The root's is empty."""
    if isinstance(step, int):
        return f"{path}[{step}]"
    if not _PLAIN_KEY.fullmatch(step):
        return f"{path}[{quote(step)}]"
    return f"{path}.{step}" if path else step


def depth_of(value: Any) -> int:
    """The levels of lists and objects in `value`."""
    depth = 0
    level = [value]
    while level := [node for node in level if isinstance(node, list)]:
        depth += 1
        below: list[Any] = []
        for node in level:
            below += [child for _, child in node] if isinstance(node, Members) else node
        level = below
    return depth

"""Cuts of JSON text. The result is always JSON, without blanks, and within its limit."""

import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .json_source import Members, Number, child_path, depth_of, key_name, parse, quote
from .records import Cut, CutKept, CutLocation, CutOmitted, CutSize, TruncationType, locate
from .text import Shortened, cut_around_errors, cut_middle

# The writer recurses once for each level.
MAX_DEPTH = 64

_DEPTH_MARKER = "<omitted>"
_KEYS_MARKER = "_omitted_keys"
_OWN_KEY = re.compile(f"_*{_KEYS_MARKER}")
_OWN_ITEM = re.compile(r"\.\.\. \[(\d{1,15}) items omitted\] \.\.\.")
_CONSTANTS = {None: "null", True: "true", False: "false"}
# One scale bounds both strings and lists: a list may keep an item for each this many characters.
_CHARS_PER_ITEM = 60

_Path = tuple[str | int, ...]


class _Shape(NamedTuple):
    depth: int
    keys: int
    items: int
    chars: int
    # Lists that are in no other list may keep more items than the rest.
    outer_items: int = 0


class _Full(Exception):
    """The text being written has passed its limit."""


def cut_json(
    text: str, *, max_chars: int, max_depth: int, max_keys: int, keep_errors: bool = False
) -> Shortened | None:
    """Cut a JSON text that is over `max_chars`. None means that `text` is not JSON.

    Depth and keys are bounded first. Lists and strings then keep as much as fits. Only where one
    item of each list is still too much do fewer keys and levels stay.
    """
    value = parse(text)
    if value is None:
        return None
    if len(text) <= max_chars:
        return text, []
    shape = _widest_shape(value, max_chars, min(max_depth, MAX_DEPTH), max_keys)
    shortened, cuts = _write_shape(value, shape, max_chars, keep_errors)
    if len(shortened) >= len(text):
        return text, []
    return shortened, cuts or [_whitespace_cut(len(text), len(shortened))]


def _widest_shape(value: Any, max_chars: int, depth: int, keys: int) -> _Shape:
    def fits(shape: _Shape) -> bool:
        return _Writer(shape, max_chars, cut_middle, recording=False).attempt(value) is not None

    def scaled(shape: _Shape, chars: int) -> _Shape:
        return shape._replace(items=chars // _CHARS_PER_ITEM, chars=chars)

    narrow = next(filter(fits, _narrowing_shapes(depth, keys)), None)
    if narrow is None:
        return _Shape(depth=1, keys=0, items=0, chars=0)
    # An item takes at least two characters, so nothing is gained past this many.
    most = max_chars // 2
    scale = _largest(lambda n: fits(scaled(narrow, n)), narrow.chars, most * _CHARS_PER_ITEM)
    shape = scaled(narrow, scale)
    outer = _largest(lambda n: fits(shape._replace(outer_items=n)), shape.items, most)
    return shape._replace(outer_items=outer)


def _largest(fits: Callable[[int], bool], low: int, most: int) -> int:
    """The largest number that fits, to within 2%, given that `low` does."""
    high = low + max(1, low // 50)
    while fits(high):
        if high >= most:
            return high
        low, high = high, high * 4
    while high - low > max(1, low // 50):
        middle = (low + high) // 2
        if fits(middle):
            low = middle
        else:
            high = middle
    return low


def _narrowing_shapes(depth: int, keys: int) -> Iterator[_Shape]:
    while True:
        for some in (keys, min(keys, max(keys // 4, 6))):
            yield _Shape(depth, some, items=1, chars=_CHARS_PER_ITEM)
        if depth == 1:
            break
        depth = max(depth // 2, min(depth - 1, 4))
    while keys := keys // 2:
        yield _Shape(depth, keys, items=1, chars=_CHARS_PER_ITEM)


def _write_shape(value: Any, shape: _Shape, max_chars: int, keep_errors: bool) -> Shortened:
    if keep_errors:
        # Error lines and their markers may need more escapes than the head and tail did.
        for chars in (shape.chars, shape.chars * 9 // 10):
            writer = _Writer(shape._replace(chars=chars), max_chars, cut_around_errors)
            if (written := writer.attempt(value)) is not None:
                return written, writer.cuts
    writer = _Writer(shape, float("inf"), cut_middle)
    writer.write(value, ())
    return "".join(writer.pieces), writer.cuts


def _whitespace_cut(before: int, after: int) -> Cut:
    return Cut(
        TruncationType.JSON_WHITESPACE,
        CutSize(chars=before),
        CutKept(chars=after),
        CutOmitted(chars=before - after),
        marker="",
    )


def _place(path: _Path) -> CutLocation:
    name = ""
    for step in path:
        name = child_path(name, step)
    return CutLocation(path=name)


def _is_short(value: Any, max_chars: int) -> bool:
    """Whether `value`, written whole, is no longer than the marker that would replace it."""
    whole = _Shape(sys.maxsize, sys.maxsize, sys.maxsize, chars=max_chars * 2)
    return _Writer(whole, max_chars, cut_middle, recording=False).attempt(value) is not None


class _Writer:
    """Writes a value in a shape, and gives up at the limit, so an attempt costs little."""

    def __init__(
        self,
        shape: _Shape,
        room: float,
        cut_string: Callable[[str, int], Shortened],
        recording: bool = True,
    ) -> None:
        self.shape = shape
        self.room = room
        self.cut_string = cut_string
        self.recording = recording
        self.pieces: list[str] = []
        self.cuts: list[Cut] = []

    def attempt(self, value: Any) -> str | None:
        try:
            self.write(value, ())
        except _Full:
            return None
        return "".join(self.pieces)

    def write(self, value: Any, path: _Path) -> None:
        if isinstance(value, str):
            self._string(value, path)
        elif not isinstance(value, list):
            self._put(_CONSTANTS[value])
        elif len(path) >= self.shape.depth and not _is_short(value, len(_DEPTH_MARKER) + 2):
            self._too_deep(value, path)
        elif isinstance(value, Members):
            self._object(value, path)
        else:
            self._list(value, path)

    def _put(self, piece: str) -> None:
        self.room -= len(piece)
        if self.room < 0:
            raise _Full
        self.pieces.append(piece)

    def _string(self, value: str, path: _Path) -> None:
        if len(value) > self.shape.chars:
            shortened, cuts = self.cut_string(value, self.shape.chars)
            if cuts:
                self._put(quote(shortened))
                if self.recording:
                    self.cuts += locate(cuts, _place(path))
                return
        self._put(value if isinstance(value, Number) else quote(value))

    def _too_deep(self, value: Any, path: _Path) -> None:
        self._put(quote(_DEPTH_MARKER))
        if self.recording:
            place, below = _place(path), depth_of(value)
            sizes = CutSize(depth=len(path) + below), CutKept(depth=len(path))
            omitted = CutOmitted(depth=below, path=place.path)
            self.cuts.append(Cut(TruncationType.JSON_DEPTH, *sizes, omitted, _DEPTH_MARKER, place))

    def _object(self, members: Members, path: _Path) -> None:
        self._put("{")
        shown = members if len(members) <= self.shape.keys else self._first_keys(members, path)
        for index, (key, child) in enumerate(shown):
            self._put(f",{quote(key)}:" if index else f"{quote(key)}:")
            self.write(child, (*path, key))
        self._put("}")

    def _first_keys(self, members: Members, path: _Path) -> list[tuple[str, Any]]:
        # The markers of an earlier cut are not keys: they stay as they are.
        total = len(members)
        while total and _is_keys_marker(*members[total - 1]):
            total -= 1
        kept = self.shape.keys
        if total <= kept:
            return members
        taken = {key for key, _ in members}
        name = _KEYS_MARKER
        while name in taken:
            name = f"_{name}"
        count = total - kept
        if _is_short(Members(members[kept:total]), len(f'{{"{name}":{count}}}')):
            return members
        if self.recording:
            names = [key_name(key) for key, _ in members[:total]]
            sizes = CutSize(keys=total), CutKept(keys=kept, names=names[:kept])
            omitted = CutOmitted(keys=count, names=names[kept:])
            marker = f'{{"{name}": {count}}}'
            self.cuts.append(Cut(TruncationType.JSON_KEYS, *sizes, omitted, marker, _place(path)))
        return [*members[:kept], *members[total:], (name, Number(count))]

    def _list(self, items: list[Any], path: _Path) -> None:
        self._put("[")
        kept = self.shape.items
        if len(items) > kept and not any(isinstance(step, int) for step in path):
            kept = max(kept, self.shape.outer_items)
        marker = self._items_marker(items, kept, path) if len(items) > kept else None
        for index, item in enumerate(items[:kept] if marker else items):
            if index:
                self._put(",")
            self.write(item, (*path, index))
        if marker:
            self._put(f',"{marker}"' if kept else f'"{marker}"')
        self._put("]")

    def _items_marker(self, items: list[Any], kept: int, path: _Path) -> str | None:
        # The marker of an earlier cut is not an item: the new one takes over its count.
        earlier = _OWN_ITEM.fullmatch(items[-1]) if isinstance(items[-1], str) else None
        total = len(items) - bool(earlier)
        marker = f"... [{total - kept + (int(earlier[1]) if earlier else 0)} items omitted] ..."
        if total <= kept or _is_short(items[kept : kept + len(marker)], len(marker) + 4):
            return None
        if self.recording:
            sizes = CutSize(items=total), CutKept(items=kept), CutOmitted(items=total - kept)
            self.cuts.append(Cut(TruncationType.JSON_ITEMS, *sizes, marker, _place(path)))
        return marker


def _is_keys_marker(key: str, value: Any) -> bool:
    return isinstance(value, Number) and _OWN_KEY.fullmatch(key) is not None

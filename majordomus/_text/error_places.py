"""Finding the items and keys of a JSON value that report an error."""

import re
from collections import defaultdict
from typing import Any

from .error_lines import MAX_LINE_CHARS, SIGNS
from .json_source import Members, Number
from .shapes import without_digits

# The way to a value: each list or object around it, by identity, with the index to follow.
Trail = tuple[tuple[int, int], ...]
# For a list or an object, by identity, the indexes that stay though they are not among its first.
Pins = dict[int, list[int]]


def error_trails(text: str, value: Any, max_depth: int) -> list[Trail]:
    """Where `value`, parsed from `text`, reports an error, the surest first.

    Of rows that differ only in their digits the first is taken, as with the lines of a log.
    """
    signs = [sign for sign in SIGNS if sign.lstrip("\n") in text]
    if not signs or not isinstance(value, list):
        return []
    search = re.compile("|".join(map(re.escape, signs))).search
    found: dict[str, tuple[int, Trail]] = {}

    def note(words: str, shape: str, trail: Trail) -> None:
        if shape not in found:
            found[shape] = next(at for at, sign in enumerate(signs) if sign in words), trail

    def visit(node: list[Any], trail: Trail) -> None:
        is_object = isinstance(node, Members)
        row = None
        for index, child in enumerate(node):
            key, child = child if is_object else ("", child)
            has_sign = type(child) is str and search(child)
            if has_sign or (key and search(key) and _says_something(child)):
                if row is None:
                    row = _shape_of([each for _, each in node]) if is_object else ""
                words = f"{key} {child}" if has_sign else key
                note(words, key + row + _shape_of([child]), (*trail, (id(node), index)))
            if isinstance(child, list) and len(trail) + 1 < max_depth:
                visit(child, (*trail, (id(node), index)))

    visit(value, ())
    return [trail for _, trail in sorted(found.values(), key=lambda entry: entry[0])]


def pins_of(trails: list[Trail]) -> Pins:
    indexes = defaultdict(set)
    for trail in trails:
        for node, index in trail:
            indexes[node].add(index)
    return {node: sorted(found) for node, found in indexes.items()}


def _says_something(value: Any) -> bool:
    """`"error": null` and `"failures": 0` report that there was none."""
    return float(value) != 0 if isinstance(value, Number) else bool(value)


def _shape_of(values: list[Any]) -> str:
    words = " ".join(value[:MAX_LINE_CHARS] for value in values if type(value) is str)
    return without_digits(words[:MAX_LINE_CHARS])

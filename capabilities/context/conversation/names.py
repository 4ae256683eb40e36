"""The names by which a marker tells what it stands for.

A name holds the place of its cut, so it still leads there when the history has grown and is cut
elsewhere: `trunc-msg4.0-L11-24` is lines 11 to 24 of the first text of message 4.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from msgspec import UNSET

from majordomus.text import Cut

from ..formats.entries import HistoryEntry, Speaker

_NAME = re.compile(
    r"trunc-msg(?P<first>\d{1,9})(?:-to-(?P<last>\d{1,9})|\.(?P<part>\d{1,9})"
    r"(?:-(?P<unit>[LC])(?P<start>\d{1,12})-(?P<end>\d{1,12}))?)?"
)


class CutPlace(NamedTuple):
    """Messages, or one part of one, or a stretch of that part's lines or characters."""

    messages: range
    part: int | None = None
    lines: tuple[int, int] | None = None
    chars: tuple[int, int] | None = None


def name_of_messages(first: int, last: int) -> str:
    return f"trunc-msg{first}" if first == last else f"trunc-msg{first}-to-{last}"


def name_of_part(message: int, part: int) -> str:
    return f"trunc-msg{message}.{part}"


def name_of_cut(part_name: str, cut: Cut, number: int) -> str:
    """Inside JSON, a position is not one in the part's text, so there a cut has only a number."""
    position = cut.omitted.position
    if position is UNSET or cut.location.path is not UNSET:
        return f"{part_name}-{number}" if number else part_name
    if position.start_line is not UNSET:
        return f"{part_name}-L{position.start_line}-{position.end_line}"
    return f"{part_name}-C{position.start_char}-{position.end_char}"


def part_numbers(entries: list[HistoryEntry]) -> list[int]:
    """For each entry, how many parts its message has before it."""
    numbers = [0]
    for entry, following in pairwise(entries):
        numbers.append(numbers[-1] + len(entry.parts) if following.message == entry.message else 0)
    return numbers


def find_place(text: str) -> CutPlace | None:
    """The place that a name tells, even within a whole marker. A plain id tells its message."""
    found = _NAME.search(text)
    if found is None:
        return None
    messages = range(int(found["first"]), int(found["last"] or found["first"]) + 1)
    if found["part"] is None:
        return CutPlace(messages)
    stretch = (int(found["start"]), int(found["end"])) if found["unit"] else None
    lines, chars = (stretch, None) if found["unit"] == "L" else (None, stretch)
    return CutPlace(messages, int(found["part"]), lines, chars)


def recalled_results(entries: list[HistoryEntry]) -> set[int]:
    """The results of calls that asked for a record, whatever the caller named that tool."""
    asked: dict[str | None, bool] = {}
    recalled = set()
    for index, entry in enumerate(entries):
        asked |= {call.id: "trunc-msg" in call.arguments for call in entry.calls}
        if entry.role is Speaker.RESULT and asked.get(next(iter(entry.answers), None)):
            recalled.add(index)
    return recalled

"""Markers that stand for a whole part, and the names in markers."""

import json

from msgspec import UNSET
from msgspec.structs import replace

from majordomus.text import Cut, CutKept, CutOmitted, CutSize, Shortened, TruncationType

from ..conversation.names import name_of_cut
from ..formats.adapter import as_text
from ..formats.entries import EntryPart, PartKind
from ..formats.media import find_media

CUT = "cut"
REPEATED = "repeated below"
# What a name adds to a marker, at most.
NAME_TOKENS = 16


def bare_markers() -> list[str]:
    """The longest forms of the markers that stand alone."""
    return [json.dumps(f"[{words}]") for words in (CUT, REPEATED, "image omitted")]


def replace_whole(part: EntryPart, words: str | None, name: str | None = None) -> Shortened:
    """A marker in place of all of a part, or with no `words`, nothing. JSON stays JSON."""
    text = marker = ""
    if words is not None:
        if media := find_media(part.value):
            words = f"{media.kind} omitted"
        text = marker = f"[{words}; recall {name}]" if name else f"[{words}]"
    if isinstance(part.value, str) and _is_json(part.value):
        text = json.dumps(marker)
        if part.kind is PartKind.ARGUMENTS:
            text, marker = "{}", ""
    chars = len(as_text(part.value))
    sizes = CutSize(chars=chars), CutKept(chars=0), CutOmitted(chars=chars)
    return text, [Cut(TruncationType.HARD_TRUNCATE, *sizes, marker, id=name or "")]


def with_names(shortened: Shortened, part_name: str) -> Shortened:
    """Give each cut a name, and show it in its marker. JSON shows one name for all its cuts."""
    text, cuts = shortened
    cuts = [replace(cut, id=name_of_cut(part_name, cut, at)) for at, cut in enumerate(cuts)]
    if any(cut.location.path is not UNSET for cut in cuts):
        old, new = _json_markers(cuts[0])
        return text.replace(old, new, 1), [replace(cuts[0], marker=_named(cuts[0])), *cuts[1:]]
    pieces, end, at = [], 0, 0
    for cut in cuts:
        head, tail = (size.chars or 0 if size else 0 for size in (cut.kept.head, cut.kept.tail))
        at += head + (cut.kept.chars or 0) if cut.marker else 0
        pieces += [text[end:at], _named(cut)]
        end = at + len(cut.marker)
        at = end + tail + (cut.type is TruncationType.TOOL_OUTPUT_LINES)
    return "".join([*pieces, text[end:]]), [replace(cut, marker=_named(cut)) for cut in cuts]


def _named(cut: Cut) -> str:
    if cut.type is TruncationType.JSON_KEYS:
        key, _, count = cut.marker.strip("{}").partition(": ")
        return f'{{{key}: "{count}; recall {cut.id}"}}'
    closing = ">" if cut.type is TruncationType.JSON_DEPTH else "]"
    return cut.marker.replace(closing, f"; recall {cut.id}{closing}")


def _json_markers(cut: Cut) -> tuple[str, str]:
    """A marker as it is written in JSON, without its name and with it."""
    old, new = cut.marker, _named(cut)
    if cut.type is TruncationType.JSON_KEYS:
        old, new = (marker[1:].replace(": ", ":", 1) for marker in (old, new))
    return old, new


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True

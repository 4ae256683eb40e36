"""Why a text is not JSON, in words that say what to change."""

import re
import unicodedata

import msgspec

_ANY_REMEDY = 'give one JSON value, such as {"key": "text"} or [1, 2]'
_REMEDIES = {
    "/#": "JSON has no comments; remove it",
    "`~": "remove the Markdown fence around the JSON",
    "'\u2018\u2019\u201c\u201d\u201e": 'JSON takes only the plain double quote "',
}


def explain_json(data: bytes | str, error: msgspec.DecodeError) -> tuple[str, str]:
    """The cause, and the remedy. Of the text, which may hold a credential, it shows one sign."""
    if not data.strip():
        return "it is empty", "for an input with no fields, write {}"
    if position := _half_a_character(data):
        return (
            f"half of a surrogate pair (position {position}) is not valid Unicode",
            "cut text between whole characters; in JavaScript, call toWellFormed()",
        )
    cause = str(error).removeprefix("JSON is malformed: ")
    if not (found := re.fullmatch(r"(.*) \(byte ([0-9]+)\)", cause)):
        return cause, _ANY_REMEDY
    raw = data.encode() if isinstance(data, str) else data
    cause, offset = found[1], int(found[2])
    if cause == "trailing characters":  # here msgspec has already read the first of them
        offset -= 1
    start = raw.rfind(b"\n", 0, offset) + 1
    line, column = raw.count(b"\n", 0, start) + 1, len(raw[start:offset].decode(errors="replace"))
    place = f"line {line}, column {column + 1}"
    character = raw[offset : offset + 4].decode(errors="ignore")[:1]
    if not character:
        return f"{cause} at {place}", _ANY_REMEDY
    remedy = next((text for signs, text in _REMEDIES.items() if character in signs), _ANY_REMEDY)
    if is_invisible(character):
        remedy = "replace it with a plain space"
    return f"{cause}: {name_character(character)} at {place}", remedy


def is_invisible(character: str) -> bool:
    """Whether it looks like a space, or like nothing, and yet is neither to a parser."""
    return character != " " and unicodedata.category(character) in ("Zs", "Cf")


def name_character(character: str) -> str:
    if character.isascii():
        return repr(character)
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()


def _half_a_character(data: bytes | str) -> int | None:
    """msgspec reports a lone surrogate escape as truncated input."""
    text = data.decode("latin-1") if isinstance(data, bytes) else data
    escapes = re.finditer(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.", text)
    return next((escape.start() for escape in escapes if escape[1]), None)

"""Arguments as real clients send them: some write a number, a list or an object as a string."""

from collections.abc import Mapping
from typing import Any

import msgspec

from majordomus.extend import Kind, Shape, parse_json

# In a request's `_meta`: decode as every other transport does.
STRICT = "majordomus/strict"
# In the `_meta` of a request for a prompt or a resource: an input that strings cannot say.
INPUT = "majordomus/input"
# Beside that, stands in a URI for a value that is there.
ELSEWHERE = "-"
# In the `_meta` of an elicitation: the question as the other transports give it.
QUESTION = "majordomus/question"


def from_texts(shape: Shape, texts: Mapping[str, str]) -> dict[str, Any]:
    """The input for a prompt's or a URI's strings. Clients send a field left blank as ""."""
    value: dict[str, Any] = {}
    for name, text in texts.items():
        field = shape.fields.get(name)
        if field is None:
            value[name] = text
        elif field.item and text.lstrip().startswith("["):
            value[name] = parse_json(text, field=name)
        elif text or field.required:
            value[name] = field.from_texts([text])
    return value


def unquoted(shape: Shape, value: Any, levels: int) -> Any:
    """The value, with each string read as JSON where its type admits no string."""
    if isinstance(value, str):
        if _admits_text(shape):
            return value
        try:
            parsed = msgspec.json.decode(value)
        except (ValueError, RecursionError):
            return value
        return value if isinstance(parsed, str) else unquoted(shape, parsed, levels)
    if levels and shape.kind is not Kind.ANY and isinstance(value, dict | list):
        for key, part in shape.children(value):
            if part.kind is not Kind.TEXT and isinstance(value[key], str | dict | list):  # type: ignore[index]
                value[key] = unquoted(part, value[key], levels - 1)  # type: ignore[index]
    return value


def _admits_text(shape: Shape) -> bool:
    return any(
        member.kind in (Kind.TEXT, Kind.ANY, Kind.FOREIGN)
        or any(isinstance(choice, str) for choice in member.choices)
        for member in shape.members
    )

"""Values as flags and query strings say them: scalars and lists of scalars bare, the rest JSON."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from .._errors import InvalidInput
from .inputs import parse_json
from .shapes import Field, Kind, Shape

_NUMBER = re.compile(r"[-+]?(?=\.?[0-9])[0-9]{0,400}(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_TAKING_TEXT = (Kind.TEXT, Kind.CHOICE, Kind.ANY)
_BOOLEANS = {"true": True, "false": False}


def from_texts(field: Field, texts: Sequence[str]) -> Any:
    """The JSON value for each occurrence of a flag or a key. The executor then checks it."""
    if item := field.item:
        return [scalar_from_text(item, text) for text in texts]
    if len(texts) > 1:
        raise InvalidInput(
            f"{field.name}: given {len(texts)} times, but it takes one value",
            field=field.name,
            remedy="give it once",
        )
    if scalar := field.scalar:
        return scalar_from_text(scalar, texts[0])
    try:
        return parse_json(texts[0], field=field.name)
    except InvalidInput:
        takes_text = any(each.kind in _TAKING_TEXT for each in field.shape.members)
        if takes_text and not texts[0].startswith(("{", "[")):
            return texts[0]
        raise


def to_texts(field: Field, value: Any) -> list[str] | None:
    """The texts that `from_texts` reads as exactly this value, or None if there are none."""
    if field.item:
        if not isinstance(value, list) or not value:
            return None
        texts = [scalar_to_text(item) for item in value]
    elif field.scalar:
        texts = [scalar_to_text(value)]
    else:
        return [msgspec.json.encode(value).decode()]
    same = msgspec.json.encode(from_texts(field, texts)) == msgspec.json.encode(value)
    return texts if same else None


def scalar_to_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def scalar_from_text(shape: Shape, text: str) -> Any:
    """Text that is not of the shape stays text, for the input check to name what is wrong."""
    if shape.kind is Kind.TEXT:
        return text
    if shape.kind is Kind.CHOICE:
        spelled = (each for each in shape.choices if each is not None)
        return next((each for each in spelled if scalar_to_text(each) == text), text)
    if shape.kind is Kind.BOOL:
        return _BOOLEANS.get(text.lower(), text)
    if shape.kind in (Kind.INT, Kind.FLOAT) and (number := _NUMBER.fullmatch(text)):
        return float(text) if number.lastindex else int(text)
    return text

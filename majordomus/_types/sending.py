"""An input as the JSON from which a server builds the same value again."""

from typing import Any, Literal, get_origin

import msgspec

from .inputs import refuse_flaws
from .json_values import as_builtin, too_deep
from .places import refuse

# The server has its own limit. This one only keeps the walk within Python's stack.
_DEEPEST = 400


def to_sent_json(value: Any) -> Any:
    """Raises `InvalidInput` for what JSON would change in silence, such as NaN."""
    if value is None:
        return {}
    try:
        sent = msgspec.to_builtins(value, str_keys=True, enc_hook=_as_given)
        refuse_flaws(sent, _DEEPEST)
    except RecursionError:
        raise too_deep("more levels than can be read") from None
    except (TypeError, ValueError) as error:
        refuse((), f"JSON cannot carry it: {error}")
    return sent


def _as_given(value: Any) -> Any:
    """A pydantic model's own JSON is for output: it masks secrets, and may drop fields."""
    if hasattr(value, "get_secret_value"):
        return value.get_secret_value()
    if not hasattr(value, "model_fields_set"):
        return as_builtin(value)
    if type(value).__pydantic_root_model__:
        return value.root
    return (value.model_extra or {}) | {
        _key(name, field): getattr(value, name)
        for name, field in type(value).model_fields.items()
        if name in value.model_fields_set or _must_be_said(getattr(value, name), field)
    }


def _key(name: str, field: Any) -> str:
    aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
    return next((each for each in aliases if isinstance(each, str)), name)


def _must_be_said(value: Any, field: Any) -> bool:
    """A field that was not set stays so, unless it tags a union or the server would fill it with
    another value."""
    is_usual = value in ([], {}, set()) if field.default_factory else value == field.default
    return not is_usual or get_origin(field.annotation) is Literal

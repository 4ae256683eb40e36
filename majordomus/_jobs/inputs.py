"""A job's input as JSON that means the same in another process."""

import os
from typing import Any

import msgspec

from .._types.json_values import as_builtin
from .._types.marks import Mark
from .._types.shapes import Shape


def portable_input(shape: Shape, value: Any) -> bytes:
    plain = msgspec.to_builtins(value, str_keys=True, enc_hook=_whole)
    return msgspec.json.encode(_with_absolute_paths(shape, plain))


def _whole(value: Any) -> Any:
    """A direct call may hand over a pydantic model, whose own JSON hides its secrets."""
    if hasattr(value, "get_secret_value"):
        secret = value.get_secret_value()
        return secret.decode() if isinstance(secret, bytes) else secret
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True, round_trip=True, exclude_unset=True)
    return as_builtin(value)


def _with_absolute_paths(shape: Shape, value: Any) -> Any:
    if isinstance(value, str):
        is_path = any(Mark.LOCAL_PATH in each.marks for each in (shape, *shape.members))
        return os.path.abspath(value) if is_path and value else value
    value = list(value) if isinstance(value, tuple) else value
    for key, child in shape.children(value):
        value[key] = _with_absolute_paths(child, value[key])
    return value

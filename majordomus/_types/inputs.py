"""The input check: from a JSON value to the handler's typed input."""

from functools import lru_cache
from typing import Any

import msgspec

from .conform import Conformer, locate
from .files import decode_file
from .json_values import find_flaw, too_deep
from .places import refuse
from .shapes import Shape

_conform = Conformer().conform


def check_input(annotation: Any, shape: Shape, value: Any, max_depth: int) -> Any:
    """The typed input for a JSON value, or `InvalidInput` or `TooLarge`."""
    if flaw := find_flaw(value, max_depth):
        path, message = flaw
        if not message:
            raise too_deep(f"more than {max_depth} levels")
        refuse(path, message)
    try:
        request = msgspec.convert(
            _conform(shape, value), annotation, str_keys=True, dec_hook=decode_file
        )
    except msgspec.ValidationError as error:
        refuse(*locate(error))
    except OverflowError:
        refuse((), "a number is out of range")
    if _has_dataclass(shape):
        _set_defaults(request)
    return request


@lru_cache(maxsize=1024)
def _has_dataclass(shape: Shape) -> bool:
    return any(isinstance(each.info, msgspec.inspect.DataclassType) for _, each in shape.walk())


def _set_defaults(value: Any) -> None:
    """msgspec leaves a dataclass's default on its class, and would then not write that field."""
    parts: Any = value.values() if isinstance(value, dict) else ()
    if isinstance(value, list | tuple | set | frozenset):
        parts = value
    elif isinstance(value, msgspec.Struct):
        parts = msgspec.structs.astuple(value)
    elif hasattr(value, "__dataclass_fields__"):
        from dataclasses import fields

        names = [each.name for each in fields(value) if hasattr(value, each.name)]
        parts = [getattr(value, name) for name in names]
        for name, part in zip(names, parts, strict=True):
            object.__setattr__(value, name, part)
    for part in parts:
        _set_defaults(part)

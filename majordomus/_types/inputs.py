"""The input check: from a JSON value to the handler's typed input."""

import datetime
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Annotated, Any, NoReturn

import msgspec
from msgspec import inspect as info

from .._errors import InvalidInput
from .conform import Conformer, locate
from .files import decode_file
from .json_values import find_flaw, too_deep
from .places import Path, format_path, refuse
from .shapes import Shape

_conform = Conformer().conform

MOST_ERRORS = 50
_RULES = ("gt", "ge", "lt", "le", "multiple_of", "pattern", "min_length", "max_length", "tz")
_CHECKED: dict[type, type] = {
    info.IntType: int,
    info.FloatType: float,
    info.StrType: str,
    info.DateTimeType: datetime.datetime,
    info.DateType: datetime.date,
    info.TimeType: datetime.time,
    info.ListType: list,
    info.VarTupleType: list,
    info.DictType: dict,
}


def refuse_flaws(value: Any, max_depth: int) -> None:
    """What JSON cannot carry, and what lies too deep."""
    if flaw := find_flaw(value, max_depth):
        path, message = flaw
        if not message:
            raise too_deep(f"more than {max_depth} levels")
        refuse(path, message)


def check_input(annotation: Any, shape: Shape, value: Any, max_depth: int) -> Any:
    """The typed input for a JSON value, or `InvalidInput` or `TooLarge`."""
    refuse_flaws(value, max_depth)
    try:
        request = _convert(_conform(shape, value), annotation)
    except InvalidInput as error:
        first = {"field": error.field or "", "detail": error.detail}
        error.data = {"errors": _AllFaults().find(shape, value) or [first], **(error.data or {})}
        raise
    if _has_dataclass(shape):
        _set_defaults(request)
    return request


def refuse_all(flaws: Iterable[tuple[Path, str]]) -> NoReturn:
    """The first as the error, with all of them in its `data`."""
    found = [(format_path(path), message) for path, message in islice(flaws, MOST_ERRORS)]
    errors = [{"field": at, "detail": f"{at or 'input'}: {message}"} for at, message in found]
    raise InvalidInput(errors[0]["detail"], field=found[0][0] or None, data={"errors": errors})


def _convert(value: Any, annotation: Any, path: Path = ()) -> Any:
    try:
        return msgspec.convert(value, annotation, str_keys=True, dec_hook=decode_file)
    except msgspec.ValidationError as error:
        place, message = locate(error)
        refuse((*path, *place), message)
    except OverflowError:
        refuse(path, "a number is out of range")


class _AllFaults(Conformer):
    """msgspec stops at its first fault, so this asks it about each value alone."""

    def find(self, shape: Shape, value: Any) -> list[dict[str, str]]:
        self._found: list[dict[str, str]] = []
        with suppress(InvalidInput):
            self.conform(shape, value)
        return self._found

    def fault(self, path: Path, message: str, remedy: str | None = None) -> Any:
        field = format_path(path)
        self._note(field, f"{field or 'input'}: {message}")

    def conform(self, shape: Shape, value: Any, path: Path = ()) -> Any:
        conformed = super().conform(shape, value, path)
        cls = _CHECKED.get(type(shape.info))
        if cls and conformed is not None and not shape.validator:
            rules = {name: getattr(shape.info, name, None) for name in _RULES}
            try:
                _convert(conformed, Annotated[cls, msgspec.Meta(**rules)], path)
            except InvalidInput as error:
                self._note(error.field or "", error.detail)
        return conformed

    def _note(self, field: str, detail: str) -> None:
        self._found.append({"field": field, "detail": detail})
        if len(self._found) == MOST_ERRORS:
            raise InvalidInput(detail)


@lru_cache(maxsize=1024)
def _has_dataclass(shape: Shape) -> bool:
    return any(isinstance(each.info, info.DataclassType) for _, each in shape.walk())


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

"""The output check: a handler's result as JSON that is sure to meet its declared type."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

import msgspec

from .._errors import InternalError, InvalidInput
from .conform import locate
from .files import File, decode_file
from .inputs import check_input
from .json_values import encode_foreign, find_flaw
from .marks import Mark
from .places import Path, format_path
from .shapes import Kind, Shape

_encode = msgspec.json.Encoder(enc_hook=encode_foreign).encode


class OutputCheck:
    def __init__(self, capability_id: str, annotation: Any, shape: Shape) -> None:
        self._id = capability_id
        self._shape = shape
        self._annotation = annotation
        self.decode: Callable[[bytes], Any] = msgspec.json.Decoder(
            annotation, dec_hook=decode_file
        ).decode
        shapes = [each for _, each in shape.walk()]
        if any(each.validator for each in shapes):
            self.decode = self._decode_with_validators
        self._has_sets = any(each.is_set for each in shapes)
        # msgspec writes NaN as null, which passes wherever null is allowed.
        self._may_hide_nan = any(
            each.kind is Kind.ANY
            or (each.nullable and any(member.kind is Kind.FLOAT for member in each.members))
            for each in shapes
        )
        cls = File if Mark.FILE in shape.marks else getattr(shape.info, "cls", None)
        exact = shape.kind is Kind.RECORD and isinstance(cls, type) and not issubclass(cls, dict)
        self._class = cls if exact else None

    def encode(self, result: Any) -> bytes:
        if self._class is not None and type(result) is not self._class:
            self._fail((), f"expected {self._class.__name__}, got {type(result).__name__}")
        try:
            body = _encode(result)
            self.decode(body)
        except msgspec.ValidationError as error:
            self._refuse_flaws(result)
            self._fail(*locate(error))
        except UnicodeError:
            self._refuse_flaws(result)
            raise
        except (TypeError, ValueError, RecursionError) as error:
            self._fail(_unencodable(result), str(error))
        if self._may_hide_nan and b"null" in body:
            self._refuse_flaws(result)
        if self._has_sets:
            return _encode(sort_sets(self._shape, msgspec.json.decode(body)))
        return body

    def _refuse_flaws(self, result: Any) -> None:
        if flaw := find_flaw(
            msgspec.to_builtins(result, str_keys=True, enc_hook=encode_foreign), sys.maxsize
        ):
            self._fail(*flaw)

    def _fail(self, path: Path, message: str) -> NoReturn:
        raise broken_output(self._id, path, message)

    def _decode_with_validators(self, body: bytes) -> Any:
        try:
            return check_input(
                self._annotation, self._shape, msgspec.json.decode(body), sys.maxsize
            )
        except InvalidInput as error:
            raise msgspec.ValidationError(error.detail) from None


def broken_output(capability_id: str, path: Path, message: str) -> InternalError:
    field = format_path(path)
    where = f" at {field}" if field else ""
    return InternalError(
        f"the output of {capability_id} breaks its type{where}: {message}",
        field=field or None,
        remedy="fix the handler, or its declared output type",
    )


def _unencodable(value: Any, levels: int = 32) -> Path:
    """The place of the first part that msgspec cannot write."""
    parts: Any = ()
    if isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, list | tuple):
        parts = enumerate(value)
    elif names := getattr(value, "__struct_fields__", getattr(value, "__dataclass_fields__", ())):
        parts = ((name, getattr(value, name, None)) for name in names)
    for key, part in parts if levels else ():
        try:
            _encode(None if part is msgspec.UNSET else part)
        except (TypeError, ValueError, RecursionError):
            return key, *_unencodable(part, levels - 1)
    return ()


def sort_sets(shape: Shape, value: Any) -> Any:
    """msgspec's own sorted order would reorder maps too, and fails on a set of structs."""
    for key, child in shape.children(value):
        value[key] = sort_sets(child, value[key])
    member = shape.member_for(value)
    return sorted(value, key=_order) if member and member.is_set else value


def _order(item: Any) -> tuple[int, Any]:
    if isinstance(item, int | float):
        return 0, item
    if isinstance(item, str):
        return 1, item
    if isinstance(item, list):
        return 2, [_order(each) for each in item]
    return 3, _encode(item)

"""The codec of Structs, dataclasses, TypedDicts and Python's own types."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec

from .annotations import needs_pydantic
from .codec import Codec
from .files import decode_file
from .inputs import check_input
from .json_values import as_builtin
from .marks import Header, LocalPath
from .outputs import OutputCheck
from .translation import file_shape, shape_of


def codec_for(annotation: Any, capability_id: str, *, is_input: bool) -> Codec:
    """Raises `TypeError`, `ValueError` or `NameError` for a type that cannot be read."""
    if needs_pydantic(annotation):
        from .pydantic_codec import PydanticCodec

        return PydanticCodec(annotation, capability_id, file_shape(), is_input=is_input)
    return MsgspecCodec(annotation, capability_id, is_input=is_input)


class MsgspecCodec(Codec):
    def __init__(self, annotation: Any, capability_id: str, *, is_input: bool) -> None:
        super().__init__(shape_of(annotation, is_input=is_input), is_input=is_input)
        self._annotation = annotation
        self._id = capability_id

    def check(self, value: Any, max_depth: int) -> Any:
        return check_input(self._annotation, self.shape, value, max_depth)

    def encode(self, value: Any) -> bytes:
        return self._output.encode(value)

    def decode(self, body: bytes) -> Any:
        return self._output.decode(body)

    def faults(self) -> Iterator[str]:
        msgspec.json.Decoder(self._annotation)
        if self.is_input:
            yield from _misused_marks(self._annotation)
            yield from _invalid_defaults(self._annotation)

    @cached_property
    def _output(self) -> OutputCheck:
        return OutputCheck(self._id, self._annotation, self.shape)


def _misused_marks(cls: Any) -> Iterator[str]:
    """msgspec would pass over these in silence."""
    for name, annotation in getattr(cls, "__annotations__", {}).items():
        for mark in getattr(annotation, "__metadata__", ()):
            if mark is Header:
                yield f'the field {name!r} needs its header\'s name: write Header("x-name")'
            elif mark is LocalPath:
                yield f"LocalPath is a type: write `{name}: LocalPath`"


def _invalid_defaults(cls: Any) -> Iterator[str]:
    """msgspec checks what is given, and never a default."""
    for field in msgspec.structs.fields(cls) if hasattr(cls, "__struct_fields__") else ():
        has_default = field.default is not msgspec.NODEFAULT and field.default is not msgspec.UNSET
        if has_default and not needs_pydantic(field.type):
            try:
                default = msgspec.to_builtins(field.default, str_keys=True, enc_hook=as_builtin)
                msgspec.convert(default, field.type, str_keys=True, dec_hook=decode_file)
            except (msgspec.ValidationError, TypeError) as error:
                yield f"the default of the field {field.name!r} breaks its own type: {error}"

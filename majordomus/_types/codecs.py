"""A codec is all that the rest of the core knows of a type. This one is msgspec's."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import msgspec

from .conform import Conformer
from .inputs import check_input
from .marks import Header, LocalPath
from .outputs import OutputCheck
from .shapes import Shape
from .translation import shape_of


class Codec(ABC):
    """One side of a capability: its input, or its output."""

    def __init__(self, shape: Shape, *, is_input: bool) -> None:
        self.shape = shape
        self.is_input = is_input

    @abstractmethod
    def check(self, value: Any, max_depth: int) -> Any:
        """The typed value for a caller's JSON value, or `InvalidInput` or `TooLarge`."""

    @abstractmethod
    def encode(self, value: Any) -> bytes:
        """A typed value as JSON that is sure to meet the schema, or `InternalError`."""

    @abstractmethod
    def decode(self, body: bytes) -> Any:
        """The typed value for what `encode` gave, or `ValueError`."""

    def build(self, result: Any) -> Any:
        """The typed value for what a handler returned, where the type can be built from another."""
        return result

    def check_field(self, name: str, value: Any) -> Any:
        """One field's JSON value if it is of the field's shape, or `InvalidInput`."""
        return Conformer().conform(self.shape.fields[name].shape, value, (name,))

    def schema(self, *, type_lists: bool = True) -> dict[str, Any]:
        """A self-contained JSON Schema. An input's is closed at every depth.

        `X | None` is `"type": [X, "null"]`, or without `type_lists` an `anyOf`, which is longer
        but is read by every provider of models.
        """
        from .schemas import Definitions

        return Definitions(type_lists=type_lists).document(self.shape, is_input=self.is_input)

    def faults(self) -> Iterable[str]:
        """One sentence for each flaw of the type itself."""
        return ()


class MsgspecCodec(Codec):
    """Raises `TypeError`, `ValueError` or `NameError` for a type that msgspec cannot read."""

    def __init__(self, annotation: Any, capability_id: str, *, is_input: bool) -> None:
        super().__init__(shape_of(annotation), is_input=is_input)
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
        if field.default is not msgspec.NODEFAULT and field.default is not msgspec.UNSET:
            try:
                default = msgspec.to_builtins(field.default, str_keys=True)
                msgspec.convert(default, field.type, str_keys=True)
            except (msgspec.ValidationError, TypeError) as error:
                yield f"the default of the field {field.name!r} breaks its own type: {error}"

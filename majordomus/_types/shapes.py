"""A type, seen as the JSON that carries it. Every walk over a value goes by its shape."""

import enum
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec
from msgspec import inspect as info

Path = tuple[str | int, ...]


class Kind(enum.Enum):
    ANY = "any value"
    NULL = "null"
    BOOL = "true or false"
    INT = "an integer"
    FLOAT = "a number"
    TEXT = "a string"
    CHOICE = "one of a fixed set"
    LIST = "a list"
    TUPLE = "a list of fixed length"
    MAP = "an object"
    RECORD = "an object with known fields"
    UNION = "one of several types"
    FOREIGN = "a type that JSON cannot carry"

    __hash__ = object.__hash__  # Enum's own is written in Python, and every call hashes kinds


SCALARS = frozenset({Kind.BOOL, Kind.INT, Kind.FLOAT, Kind.TEXT, Kind.CHOICE})

_PLAIN: dict[type, Kind] = {
    info.AnyType: Kind.ANY,
    info.NoneType: Kind.NULL,
    info.BoolType: Kind.BOOL,
    info.IntType: Kind.INT,
    info.FloatType: Kind.FLOAT,
    **dict.fromkeys(
        (
            info.StrType,
            info.BytesType,
            info.ByteArrayType,
            info.DateTimeType,
            info.DateType,
            info.TimeType,
            info.TimeDeltaType,
            info.UUIDType,
            info.DecimalType,
        ),
        Kind.TEXT,
    ),
}
_RECORDS = (info.StructType, info.DataclassType, info.TypedDictType, info.NamedTupleType)
_KINDS_OF_VALUE: dict[type, tuple[Kind, ...]] = {
    type(None): (Kind.NULL,),
    bool: (Kind.BOOL,),
    int: (Kind.INT, Kind.FLOAT),
    float: (Kind.FLOAT, Kind.INT),
    str: (Kind.TEXT,),
    list: (Kind.LIST, Kind.TUPLE),
    tuple: (Kind.LIST, Kind.TUPLE),
    dict: (Kind.MAP, Kind.RECORD),
}


class Shape(msgspec.Struct, eq=False):
    """`parts` holds a list's item, a tuple's items, a map's key and value, or a union's members.

    `info` is msgspec's own description, with the constraints; `notes` is what `Meta` adds to
    the schema; `fields` goes by the name on the wire, and includes a tagged struct's tag.
    """

    kind: Kind
    info: Any
    parts: list["Shape"] = []
    fields: dict[str, "Field"] = {}
    choices: tuple[Any, ...] = ()
    marks: Mapping[str, Any] = {}
    notes: Mapping[str, Any] = {}

    def __repr__(self) -> str:
        return f"<Shape {self.kind.name}>"

    @property
    def is_set(self) -> bool:
        return isinstance(self.info, info.SetType | info.FrozenSetType)

    @property
    def members(self) -> list["Shape"]:
        return self.parts if self.kind is Kind.UNION else [self]

    @property
    def nullable(self) -> bool:
        return any(
            member.kind in (Kind.NULL, Kind.ANY) or None in member.choices
            for member in self.members
        )

    def without_null(self) -> "Shape":
        """`X` for `X | None`; any other shape as it is."""
        others = [member for member in self.members if member.kind is not Kind.NULL]
        return others[0] if len(others) == 1 else self

    def member_for(self, value: Any) -> "Shape | None":
        """This shape, or the member of this union, that a JSON value is meant to be."""
        if self.kind is not Kind.UNION:
            return self
        if type(value) is dict:
            records = [member for member in self.parts if member.kind is Kind.RECORD]
            if len(records) > 1:
                tag = value.get(records[0].info.tag_field)
                return next((record for record in records if record.info.tag == tag), None)
        for kind in _KINDS_OF_VALUE.get(type(value), ()):
            for member in self.parts:
                if member.kind is kind:
                    return member
        return next((member for member in self.parts if member.offers(value)), None)

    def offers(self, value: Any) -> bool:
        """Whether the value is among the choices. To Python, though not to JSON, True is 1."""
        return any(
            value == choice and isinstance(value, bool) == isinstance(choice, bool)
            for choice in self.choices
        )

    def children(self, value: Any) -> Iterator[tuple[str | int, "Shape"]]:
        """The key and the shape of each part of a valid JSON value."""
        shape = self.member_for(value) or ANY
        if isinstance(value, dict):
            rest = shape.parts[1] if shape.kind is Kind.MAP else ANY
            for key in value:
                yield key, shape.fields[key].shape if key in shape.fields else rest
        elif isinstance(value, list | tuple):
            if shape.kind is Kind.TUPLE:
                yield from enumerate(shape.parts[: len(value)])
            else:
                item = shape.parts[0] if shape.kind is Kind.LIST else ANY
                yield from ((index, item) for index in range(len(value)))

    def walk(self) -> Iterator[tuple[Path, "Shape"]]:
        """This shape and all that it holds, with the fields that lead there. Ends on recursion."""
        seen: set[int] = set()
        pending: list[tuple[Path, Shape]] = [((), self)]
        while pending:
            path, shape = pending.pop()
            yield path, shape
            if id(shape.info) in seen:
                continue
            seen.add(id(shape.info))
            if shape.kind is Kind.RECORD:
                pending += [((*path, name), each.shape) for name, each in shape.fields.items()]
            else:
                pending += [(path, part) for part in shape.parts]


class Field(msgspec.Struct, eq=False, dict=True):
    name: str
    shape: Shape
    required: bool
    default: Any

    @property
    def description(self) -> str:
        notes = self.shape.notes or self.shape.without_null().notes
        return str(notes.get("description", ""))

    @cached_property
    def scalar(self) -> Shape | None:
        """The scalar that this field is, apart from null."""
        return _scalar(self.shape)

    @cached_property
    def item(self) -> Shape | None:
        """The scalar that this field is a list of, apart from null."""
        shape = self.shape.without_null()
        return _scalar(shape.parts[0]) if shape.kind is Kind.LIST else None


def _scalar(shape: Shape) -> Shape | None:
    shape = shape.without_null()
    return shape if shape.kind in SCALARS else None


ANY = Shape(Kind.ANY, info.AnyType())


def shape_of(annotation: Any) -> Shape:
    """Raises `TypeError` or `NameError` for an annotation that msgspec cannot read."""
    return _translate(info.type_info(annotation), {})


def format_path(path: Path) -> str:
    """`("rows", 0, "name")` as `rows[0].name`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def _translate(type_: Any, records: dict[int, Shape]) -> Shape:
    if kind := _PLAIN.get(type(type_)):
        return Shape(kind, type_)
    if isinstance(type_, info.Metadata):
        inner = _translate(type_.type, records)
        marks = {**inner.marks, **(type_.extra or {})}
        return msgspec.structs.replace(inner, marks=marks, notes=type_.extra_json_schema or {})
    if isinstance(type_, _RECORDS):
        return records.get(id(type_)) or _record(type_, records)
    if isinstance(type_, info.UnionType):
        members = [_translate(member, records) for member in type_.types]
        marks = {name: mark for member in members for name, mark in member.marks.items()}
        return Shape(Kind.UNION, type_, members, marks=marks)
    if isinstance(type_, info.CollectionType):
        return Shape(Kind.LIST, type_, [_translate(type_.item_type, records)])
    if isinstance(type_, info.DictType):
        parts = [_translate(type_.key_type, records), _translate(type_.value_type, records)]
        return Shape(Kind.MAP, type_, parts)
    if isinstance(type_, info.TupleType):
        return Shape(Kind.TUPLE, type_, [_translate(item, records) for item in type_.item_types])
    if isinstance(type_, info.LiteralType):
        return Shape(Kind.CHOICE, type_, choices=type_.values)
    if isinstance(type_, info.EnumType):
        return Shape(Kind.CHOICE, type_, choices=tuple(member.value for member in type_.cls))
    return Shape(Kind.FOREIGN, type_)


def _record(type_: Any, records: dict[int, Shape]) -> Shape:
    as_array = isinstance(type_, info.NamedTupleType) or getattr(type_, "array_like", False)
    shape = records[id(type_)] = Shape(Kind.TUPLE if as_array else Kind.RECORD, type_)
    if tag_field := getattr(type_, "tag_field", None):
        tag = Shape(Kind.CHOICE, info.LiteralType((type_.tag,)), choices=(type_.tag,))
        shape.fields[tag_field] = Field(tag_field, tag, required=True, default=msgspec.NODEFAULT)
    for field in type_.fields:
        default = field.default
        if field.default_factory in (list, dict, set):
            default = field.default_factory()
        name = field.encode_name
        shape.fields[name] = Field(name, _translate(field.type, records), field.required, default)
    if as_array:
        shape.parts.extend(field.shape for field in shape.fields.values())
    return shape

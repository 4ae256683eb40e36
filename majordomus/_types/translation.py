"""From an annotation, as msgspec reads it, to its shape."""

from typing import Any

import msgspec
from msgspec import inspect as info

from .files import File, FileJson
from .marks import Mark
from .shapes import Field, Kind, Shape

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


def shape_of(annotation: Any) -> Shape:
    """Raises `TypeError` or `NameError` for an annotation that msgspec cannot read."""
    return _translate(info.type_info(annotation), {})


def file_shape() -> Shape:
    marks = {Mark.FILE: True, Mark.WHOLE: True}
    return msgspec.structs.replace(shape_of(FileJson), marks=marks)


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
    if getattr(type_, "cls", None) is File:
        return file_shape()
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

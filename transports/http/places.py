"""Which fields of an input have a place of their own in a request."""

from typing import Any

from majordomus import Capability
from majordomus.extend import Field, Kind, Mark

from ..files import takes_files


def header_fields(capability: Capability[Any, Any]) -> dict[str, Field]:
    """By the header's name."""
    fields = capability.input_shape.fields.values()
    return {
        field.shape.marks[Mark.HEADER]: field
        for field in fields
        if Mark.HEADER in field.shape.marks
    }


def file_fields(capability: Capability[Any, Any]) -> dict[str, Field]:
    """Those that are a file, or a list of files."""
    return {name: each for name, each in capability.input_shape.fields.items() if takes_files(each)}


def body_field(capability: Capability[Any, Any]) -> Field | None:
    """The model that is the body itself, in a request that has a body."""
    fields = capability.input_shape.fields.values()
    found = next((each for each in fields if Mark.BODY in each.shape.marks), None)
    return None if file_fields(capability) else found


def query_model(capability: Capability[Any, Any]) -> Field | None:
    """With no body, the model whose fields are keys of the query, unless a name clashes."""
    field = body_field(capability)
    inner = field.shape.fields if field and field.shape.kind is Kind.RECORD else {}
    return field if inner and inner.keys().isdisjoint(capability.input_shape.fields) else None

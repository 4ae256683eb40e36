"""Where a capability's types hold a `File` that a transport can carry in its own way."""

from typing import Any

from majordomus import Capability
from majordomus.extend import Field, Kind, Mark


def is_file_list(field: Field) -> bool:
    shape = field.shape.without_null()
    return shape.kind is Kind.LIST and Mark.FILE in shape.parts[0].marks


def takes_files(field: Field) -> bool:
    """Whether it is a file, or a list of files."""
    return Mark.FILE in field.shape.marks or is_file_list(field)


def gives_file(capability: Capability[Any, Any]) -> bool:
    """Whether its result is a file, or may be one."""
    return Mark.FILE in capability.output_shape.marks

"""What the page must know, beyond a description, to write a call out for each transport."""

from enum import StrEnum
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import msgspec

import majordomus
from majordomus import Capability, Registry
from majordomus.extend import Field, Loader, Mark

from ..files import takes_files

_OUR_PROGRAM = "majordomus"


class Spelling(StrEnum):
    """How a flag or a query key says a field's value."""

    SCALAR = "scalar"
    REPEATED = "repeated"
    JSON = "json"


class Calling(msgspec.Struct, frozen=True):
    """`registry_file` is a bare name, as the server's folders are not the caller's business.
    It is None for the package's own registry. In `piped` fields, the CLI reads `-` as its input.
    `headers` names the header of each field that nothing else fills over HTTP."""

    program: list[str]
    registry_file: str | None
    spellings: dict[str, Spelling]
    piped: list[str]
    positional: list[str]
    files: list[str]
    headers: dict[str, str]


def calling_of(registry: Registry, capability: Capability[Any, Any]) -> Calling:
    file = _registry_file(registry)
    if file is None:
        program = [_OUR_PROGRAM]
    elif registry.name != _OUR_PROGRAM and _is_installed(registry.name):
        program = [registry.name]
    else:
        program = [_OUR_PROGRAM, "--registry", file]
    fields = capability.input_shape.fields

    def marked(mark: Mark) -> list[str]:
        return [name for name, field in fields.items() if mark in field.shape.marks]

    return Calling(
        program,
        file,
        spellings={name: _spelling(field) for name, field in fields.items()},
        piped=marked(Mark.PIPED),
        positional=marked(Mark.POSITIONAL),
        files=[name for name, field in fields.items() if takes_files(field)],
        headers={name: fields[name].shape.marks[Mark.HEADER] for name in marked(Mark.HEADER_ONLY)},
    )


def _registry_file(registry: Registry) -> str | None:
    file = Loader.of(registry).file
    if file is None:
        return "registry.yaml"
    package = Path(majordomus.__file__).parent
    is_ours = registry.name == _OUR_PROGRAM and file.parent in (package, package.parent)
    return None if is_ours else file.name


@cache
def _is_installed(command: str) -> bool:
    return bool(entry_points(group="console_scripts", name=command))


def _spelling(field: Field) -> Spelling:
    if field.item:
        return Spelling.REPEATED
    return Spelling.SCALAR if field.scalar else Spelling.JSON

"""A registry's contract, and the file that holds an earlier one."""

import json
from pathlib import Path
from typing import NoReturn

import msgspec

from majordomus import Caller, InvalidInput, NotFound, Registry

from ..mounts.mount import Mount
from .listing import visible
from .reports import Address, Contract, Promise
from .schema_nodes import read_schema

FORMAT_VERSION = 1
_MAKE_ONE = "make one with `capabilities export > contract.json`"


def contract_of(registry: Registry, caller: Caller) -> Contract:
    promises = {
        capability.id: Promise(
            kind=capability.kind,
            stability=capability.stability,
            exposures={
                transport: Address(exposure.address, dict(exposure.bindings))
                for transport, exposure in registry.exposures(capability).items()
            },
            input_schema=capability.input.schema(),
            output_schema=capability.output.schema(),
            stream=capability.is_stream,
            job=bool(capability.options.get("job")),
            questions=capability.questions,
            scopes=sorted(set(capability.scopes)),
            public=capability.public,
            deprecated=capability.deprecated,
            description=capability.description if isinstance(capability.module, Mount) else None,
        )
        for capability in sorted(visible(registry, caller), key=lambda each: each.id)
    }
    return Contract(FORMAT_VERSION, registry.name, promises)


def read_contract(path: str) -> Contract:
    """Read an export, in whichever Unicode encoding a shell saved it."""
    data = _read_bytes(path)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        _refuse(path, "it is not UTF-8 or UTF-16", "save it as UTF-8")
    if not text.strip():
        _refuse(path, "it is empty")
    try:
        document = json.loads(text.lstrip("\ufeff"), parse_constant=_no_such_number)
        version = document.get("version") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            cause = f"its version is {version}, and this release reads {FORMAT_VERSION}"
            _refuse(path, cause, "upgrade majordomus")
        contract = msgspec.convert(document, Contract)
        for promise in contract.capabilities.values():
            read_schema(promise.input_schema)
            read_schema(promise.output_schema)
    except json.JSONDecodeError as error:
        _refuse(path, f"it is not JSON (line {error.lineno}, column {error.colno}: {error.msg})")
    except ValueError as error:
        _refuse(path, str(error).replace("`", ""))
    except RecursionError:
        _refuse(path, "it is nested without end")
    return contract


def _no_such_number(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _read_bytes(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except FileNotFoundError:
        raise NotFound(f"{path}: no such file", field="against", remedy=_MAKE_ONE) from None
    except (OSError, ValueError) as error:
        _refuse(path, str(getattr(error, "strerror", error)))


def _refuse(path: str, cause: str, remedy: str = _MAKE_ONE) -> NoReturn:
    detail = f"{path} cannot be read as a contract: {cause}"
    raise InvalidInput(detail, field="against", remedy=remedy) from None

"""What makes a declaration wrong. Each check gives sentences, so that a load can list them all."""

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args

import msgspec

from ._call import ROOT_REPO
from ._declaration import Cache, Capability, Case, Module, Options, Stability, Waived
from ._errors import CapabilityError, unknown
from ._marks import Header, LocalPath
from ._types.inputs import check_input, to_json
from ._types.shapes import Kind, format_path

_NAME = "[a-z][a-z0-9_]*"
_NAME_RULE = "use lower-case letters, digits and _, starting with a letter"
_DEEPEST_CASE = 100

_OPTION_TYPES: dict[str, tuple[Any, str]] = {
    "expose": (dict, "a dict of a transport's name and its value"),
    "cases": (dict, "a dict of names and inputs"),
    "tags": (list | tuple, "a list of strings"),
    "benchmark": (Waived, "Waived(reason)"),
    "cache": (Cache, "Cache(max_entries, ttl)"),
    "timeout": (int | float, "a number of seconds"),
    "view": (dict | list | tuple, "a dict, or a list of them"),
}


def module_faults(module: Module) -> Iterator[str]:
    if not isinstance(module.id, str) or not re.fullmatch(_NAME, module.id):
        yield f"the module id {module.id!r} ({module.home}) is malformed; {_NAME_RULE}"
    if module.settings_type is not None and not _is_record(module.settings_type):
        yield f"the settings of the module {module.id!r} must be a msgspec.Struct or a dataclass"
    opener = module.opener and inspect.unwrap(module.opener)
    if opener and not (inspect.isgeneratorfunction(opener) or inspect.isasyncgenfunction(opener)):
        yield f"the lifespan of the module {module.id!r} must `yield` its state"


def option_faults(capability: Capability[Any, Any]) -> Iterator[str]:
    options: dict[str, Any] = dict(capability.options)
    if not re.fullmatch(_NAME, str(capability.name)):
        yield f"its name is malformed; {_NAME_RULE}"
    for name, value in options.items():
        if name not in Options.__annotations__:
            yield unknown("keyword", name, Options.__annotations__)
        elif name in _OPTION_TYPES and not isinstance(value, _OPTION_TYPES[name][0]):
            yield f"{name}= takes {_OPTION_TYPES[name][1]}"
        elif name in ("render", "exit_status") and not callable(value):
            yield f"{name}= takes a function of the result"
    if capability.stability not in get_args(Stability):
        yield unknown("stability", capability.stability, get_args(Stability))
    if isinstance(capability.benchmark, Waived) and not capability.benchmark.reason:
        yield "Waived needs a reason"
    if isinstance(capability.cache, Cache):
        if capability.kind == "command":
            yield "a command is never cached; remove cache="
        elif not (capability.cache.max_entries >= 1 and capability.cache.ttl > 0):
            yield "Cache needs a max_entries and a ttl above 0"


def type_faults(capability: Capability[Any, Any]) -> Iterator[str]:
    try:
        sides = {"input": capability.input_shape, "output": capability.output_shape}
        msgspec.json.Decoder(capability.signature.input)
        msgspec.json.Decoder(capability.signature.output)
    except NameError as error:
        yield f"a type cannot be resolved: {error}; define it at the top level of its file"
        return
    except (TypeError, ValueError) as error:
        yield str(error)
        return
    if sides["input"].kind is not Kind.RECORD:
        yield "its input must be a msgspec.Struct or a dataclass, so that each field has a name"
        return
    for side, root in sides.items():
        for path, shape in root.walk():
            if shape.kind is Kind.FOREIGN:
                name = getattr(shape.info, "cls", type(shape.info)).__name__
                remedy = "LocalPath or str" if "Path" in name else "a Struct, a dataclass or a str"
                where = f"the {side} field {format_path(path)!r}" if path else f"the {side}"
                yield f"{where} is a {name}, which JSON cannot carry; use {remedy}"
    yield from _misused_marks(capability.signature.input)


def case_faults(capability: Capability[Any, Any]) -> Iterator[str]:
    """Of the inputs that a declaration itself gives: its defaults and its cases."""
    yield from _invalid_defaults(capability.signature.input)
    for name, case in capability.cases.items():
        if case.setup is None:
            yield from _case_input_faults(capability, name, case)
        elif case.input is not None:
            yield f"the case {name!r} has both an input and a setup; keep one"


def token_faults(
    settings: Mapping[str, Any], capabilities: Mapping[str, Capability[Any, Any]]
) -> Iterator[str]:
    """A right that matches nothing is a slip, and would lock its caller out in silence."""
    from fnmatch import filter as matching

    for token in settings["auth"].tokens or ():
        tags = sorted({tag for each in capabilities.values() for tag in each.tags})
        # A module that serves several repositories names them in its setting `repos`.
        repos = [name for section in settings.values() for name in getattr(section, "repos", ())]
        rights = (
            ("capability", token.capabilities, list(capabilities)),
            ("tag", token.tags, tags),
            ("repository", token.repos, [ROOT_REPO, *repos]),
        )
        for kind, names, known in rights:
            for name in names or ():
                if name not in known and not (kind == "capability" and matching(known, name)):
                    yield f"the token {token.name!r}: {unknown(kind, name, known)}"


def _case_input_faults(capability: Capability[Any, Any], name: str, case: Case) -> Iterator[str]:
    try:
        value = to_json(case.input)
        check_input(capability.signature.input, capability.input_shape, value, _DEEPEST_CASE)
    except CapabilityError as error:
        yield f"the case {name!r} is not a valid input: {error.detail}"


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


def _is_record(cls: Any) -> bool:
    return hasattr(cls, "__struct_fields__") or hasattr(cls, "__dataclass_fields__")

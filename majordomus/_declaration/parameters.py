"""A function's parameters, each by what fills it: the input, the call, or a dependency."""

import inspect
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import msgspec

from .._types.annotations import parts_of

_FOR_FASTAPIS = {
    **dict.fromkeys(("Depends", "Security"), "Use(provider)"),
    **dict.fromkeys(("Header", "Cookie"), "majordomus.Header(name, only=True)"),
    **dict.fromkeys(("File", "UploadFile"), "the type majordomus.File"),
    **dict.fromkeys(("Request", "Response"), "the type CallContext"),
    "BackgroundTasks": "a capability with job=True, and call.start",
}


class CallArgument:
    """The base of `CallContext`. A parameter of this type gets the call, and is no input."""

    __slots__ = ()


class Use(msgspec.Struct, frozen=True):
    """`Annotated[T, Use(provider)]` is a parameter that the provider fills, once for each call.

    A provider is a function or a generator, sync or async. Its own parameters are filled as a
    handler's are. What follows a generator's `yield` runs when the call ends, however it does.
    """

    provider: Callable[..., Any]


class Parameter(msgspec.Struct, frozen=True):
    """With neither `is_call` nor a `provider`, it comes from the input."""

    name: str
    annotation: Any
    default: Any
    by_keyword: bool
    is_call: bool
    provider: Callable[..., Any] | None

    @property
    def is_input(self) -> bool:
        return not self.is_call and self.provider is None


def hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Of a function, a class, a partial, or an object that can be called."""
    function = getattr(function, "func", function)
    if not inspect.isroutine(function) and not hasattr(function, "__wrapped__"):
        function = function.__init__ if inspect.isclass(function) else type(function).__call__
    return get_type_hints(function, include_extras=True)


def parameters_of(function: Callable[..., Any]) -> tuple[Parameter, ...]:
    """Raises `TypeError` for one that nothing can fill."""
    hints, parameters = hints_of(function), []
    for name, each in inspect.signature(function).parameters.items():
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise TypeError(f"its parameter {name!r} cannot be filled; name each field")
        annotation = hints.get(name)
        metadata = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
        use = next((mark for mark in (*metadata, each.default) if isinstance(mark, Use)), None)
        for mark in (*metadata, each.default, *parts_of(annotation)):
            _refuse_leftover(name, mark)
        if isinstance(each.default, msgspec.Meta):
            raise TypeError(
                f"its parameter {name!r} has a mark as its default; write `Annotated[TYPE, MARK]`"
            )
        if name not in hints and use is None:
            raise TypeError(f"its parameter {name!r} has no annotation; give it its type")
        default = msgspec.NODEFAULT if each.default is each.empty else each.default
        is_call = _is_call(annotation)
        by_keyword = each.kind is each.KEYWORD_ONLY
        provider = use.provider if use else None
        parameters.append(Parameter(name, annotation, default, by_keyword, is_call, provider))
    return tuple(parameters)


def _is_call(annotation: Any) -> bool:
    """It may be optional, so that the bare function can be called without it."""
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    classes = [each for each in members if each is not NoneType]
    return len(classes) == 1 and CallArgument in getattr(classes[0], "__mro__", ())


def _refuse_leftover(parameter: str, mark: Any) -> None:
    """Passed over, a `Depends` that a port has left would let any caller fill its parameter."""
    cls = mark if isinstance(mark, type) else type(mark)
    if cls.__name__ in _FOR_FASTAPIS and cls.__module__.startswith(("fastapi.", "starlette.")):
        ours = _FOR_FASTAPIS[cls.__name__]
        raise TypeError(f"its parameter {parameter!r} has FastAPI's {cls.__name__}; use {ours}")
    if cls.__name__ == "Context" and cls.__module__.startswith(("fastmcp.", "mcp.server.")):
        raise TypeError(
            f"its parameter {parameter!r} has FastMCP's Context; use the type CallContext"
        )

"""From a handler's annotations to its input, its output and the roles of its parameters."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, get_type_hints

import msgspec


class NoInput(msgspec.Struct):
    """This capability takes no input."""


class CallArgument:
    """The base of `CallContext`. A parameter of this type gets the call, and is no input."""

    __slots__ = ()


class Signature(msgspec.Struct, frozen=True):
    """A handler's types. `parameters` says, in order, which of its arguments is which."""

    input: Any
    output: Any
    parameters: tuple[Literal["input", "call"], ...]


def read_signature(handler: Callable[..., Any]) -> Signature:
    hints = get_type_hints(handler, include_extras=True)
    if "return" not in hints:
        raise TypeError("its handler has no return annotation; add `-> YourOutput`")
    usage = "a handler takes one annotated input and `call: CallContext`, both optional"
    input_type: Any = NoInput
    roles: list[Literal["input", "call"]] = []
    for name, parameter in inspect.signature(handler).parameters.items():
        if name not in hints:
            raise TypeError(f"its parameter {name!r} has no annotation; {usage}")
        is_call = CallArgument in getattr(hints[name], "__mro__", ())
        role: Literal["input", "call"] = "call" if is_call else "input"
        if role in roles or parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
            raise TypeError(
                f"its parameter {name!r} cannot be filled; {usage}, by position. "
                "Gather the fields in one msgspec.Struct or dataclass"
            )
        if role == "input":
            input_type = hints[name]
        roles.append(role)
    return Signature(input_type, hints["return"], tuple(roles))

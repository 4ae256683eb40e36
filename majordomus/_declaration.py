"""Declarations. They only record; a registry checks them, so that it can list every fault."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    Protocol,
    TypedDict,
    TypeVar,
    Unpack,
    cast,
    get_type_hints,
    overload,
)

import msgspec

from ._call import CallContext

if TYPE_CHECKING:
    from ._registry import Registry
    from ._types.shapes import Shape

In = TypeVar("In")
Out = TypeVar("Out")
Opener = TypeVar("Opener", bound=Callable[..., Any])

Stability = Literal[
    "planned", "unsupported", "experimental", "implemented", "behaviorally_verified"
]
NEVER_RUN = ("planned", "unsupported")


class Stage(msgspec.Struct, frozen=True):
    """What a case's setup gets: an empty scratch folder, and the registry under test."""

    folder: Path
    registry: Registry


class Case(msgspec.Struct, frozen=True):
    """A benchmark case: an input, or an untimed `setup` that makes one.

    A command is measured only with a case that is `repeatable`.
    """

    input: Any = None
    setup: Callable[[Stage], Any] | None = None
    repeatable: bool = False


class Cache(msgspec.Struct, frozen=True):
    """Keep up to `max_entries` results of a query, each for `ttl` seconds."""

    max_entries: int
    ttl: float


class Waived(msgspec.Struct, frozen=True):
    """No benchmark is required, for this reason."""

    reason: str


class NoInput(msgspec.Struct):
    """This capability takes no input."""


class Options(TypedDict, total=False):
    name: str
    http: bool | str
    cli: bool | str
    mcp: bool | str
    resource: bool | str
    expose: Mapping[str, Any]
    cases: Mapping[str, Any]
    tags: Sequence[str]
    stability: Stability
    benchmark: Waived
    cache: Cache
    timeout: float
    render: Callable[[Any], str | bytes]
    exit_status: Callable[[Any], int]
    view: Mapping[str, Any] | Sequence[Mapping[str, Any]]


class Signature(msgspec.Struct, frozen=True):
    """A handler's types. `parameters` says, in order, which of its arguments is which."""

    input: Any
    output: Any
    parameters: tuple[Literal["input", "call"], ...]


class Capability(Generic[In, Out]):
    """One declared query or command. Calling it runs the bare handler, with no checks."""

    def __init__(
        self,
        module: Module,
        kind: Literal["query", "command"],
        handler: Callable[..., Any],
        options: Options,
    ) -> None:
        self.module = module
        self.kind = kind
        self.name = options.get("name", handler.__name__)
        self.id = f"{module.id}.{self.name}"
        self.tags = options.get("tags", ())
        self.stability = options.get("stability", "implemented")
        self.benchmark = options.get("benchmark")
        self.cache = options.get("cache")
        self.handler = handler
        self.options = options

    def __repr__(self) -> str:
        return f"<{self.kind} {self.id}>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.handler(*args, **kwargs)

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.handler.__doc__ or "")

    @property
    def summary(self) -> str:
        """The description's first paragraph, on one line."""
        return " ".join(self.description.partition("\n\n")[0].split())

    @property
    def runs(self) -> bool:
        return self.stability not in NEVER_RUN

    @property
    def cases(self) -> dict[str, Case]:
        declared = self.options.get("cases", {})
        return {
            name: case if isinstance(case, Case) else Case(case) for name, case in declared.items()
        }

    @property
    def place(self) -> str:
        """Where it is declared, to tell the parties of a clash apart."""
        code = getattr(inspect.unwrap(self.handler), "__code__", None)
        line = f", line {code.co_firstlineno}" if code else ""
        return f"{self.id} ({self.handler.__module__}{line})"

    @cached_property
    def signature(self) -> Signature:
        return _read_signature(self.handler)

    @cached_property
    def input_shape(self) -> Shape:
        from ._types.shapes import shape_of

        return shape_of(self.signature.input)

    @cached_property
    def output_shape(self) -> Shape:
        from ._types.shapes import shape_of

        return shape_of(self.signature.output)


def _read_signature(handler: Callable[..., Any]) -> Signature:
    hints = get_type_hints(handler, include_extras=True)
    if "return" not in hints:
        raise TypeError("its handler has no return annotation; add `-> YourOutput`")
    usage = "a handler takes one annotated input and `call: CallContext`, both optional"
    input_type: Any = NoInput
    roles: list[Literal["input", "call"]] = []
    for name, parameter in inspect.signature(handler).parameters.items():
        if name not in hints:
            raise TypeError(f"its parameter {name!r} has no annotation; {usage}")
        role: Literal["input", "call"] = "call" if hints[name] is CallContext else "input"
        if role in roles or parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
            raise TypeError(
                f"its parameter {name!r} cannot be filled; {usage}, by position. "
                "Gather the fields in one msgspec.Struct or dataclass"
            )
        if role == "input":
            input_type = hints[name]
        roles.append(role)
    return Signature(input_type, hints["return"], tuple(roles))


class Declare(Protocol):
    """The decorator, with one overload for each form of handler."""

    @overload
    def __call__(self, handler: Callable[[], Awaitable[Out]], /) -> Capability[None, Out]: ...
    @overload
    def __call__(self, handler: Callable[[], Out], /) -> Capability[None, Out]: ...
    @overload
    def __call__(
        self, handler: Callable[[CallContext], Awaitable[Out]], /
    ) -> Capability[None, Out]: ...
    @overload
    def __call__(self, handler: Callable[[CallContext], Out], /) -> Capability[None, Out]: ...
    @overload
    def __call__(self, handler: Callable[[In], Awaitable[Out]], /) -> Capability[In, Out]: ...
    @overload
    def __call__(self, handler: Callable[[In], Out], /) -> Capability[In, Out]: ...
    @overload
    def __call__(
        self, handler: Callable[[In, CallContext], Awaitable[Out]], /
    ) -> Capability[In, Out]: ...
    @overload
    def __call__(self, handler: Callable[[In, CallContext], Out], /) -> Capability[In, Out]: ...
    @overload
    def __call__(
        self, handler: Callable[[CallContext, In], Awaitable[Out]], /
    ) -> Capability[In, Out]: ...
    @overload
    def __call__(self, handler: Callable[[CallContext, In], Out], /) -> Capability[In, Out]: ...


class Decorator(Protocol):
    """`@module.query`, with options or bare. Overloads cannot be inherited and added to."""

    @overload
    def __call__(self, **options: Unpack[Options]) -> Declare: ...
    @overload
    def __call__(self, handler: Callable[[], Awaitable[Out]], /) -> Capability[None, Out]: ...
    @overload
    def __call__(self, handler: Callable[[], Out], /) -> Capability[None, Out]: ...
    @overload
    def __call__(
        self, handler: Callable[[CallContext], Awaitable[Out]], /
    ) -> Capability[None, Out]: ...
    @overload
    def __call__(self, handler: Callable[[CallContext], Out], /) -> Capability[None, Out]: ...
    @overload
    def __call__(self, handler: Callable[[In], Awaitable[Out]], /) -> Capability[In, Out]: ...
    @overload
    def __call__(self, handler: Callable[[In], Out], /) -> Capability[In, Out]: ...
    @overload
    def __call__(
        self, handler: Callable[[In, CallContext], Awaitable[Out]], /
    ) -> Capability[In, Out]: ...
    @overload
    def __call__(self, handler: Callable[[In, CallContext], Out], /) -> Capability[In, Out]: ...
    @overload
    def __call__(
        self, handler: Callable[[CallContext, In], Awaitable[Out]], /
    ) -> Capability[In, Out]: ...
    @overload
    def __call__(self, handler: Callable[[CallContext, In], Out], /) -> Capability[In, Out]: ...


class Module:
    """A named group of capabilities, with their settings and what they share."""

    def __init__(self, id: str, *, settings: type | None = None, description: str = "") -> None:
        self.id = id
        self.settings_type = settings
        self.description = description
        self.capabilities: list[Capability[Any, Any]] = []
        self.opener: Callable[..., Any] | None = None
        # A child process that measures or compares the transports imports it by this name.
        self.home: str = sys._getframe(1).f_globals.get("__name__", "")

    def __repr__(self) -> str:
        return f"Module({self.id!r})"

    @property
    def query(self) -> Decorator:
        """Declare a capability that only reads."""
        return self._decorator("query")

    @property
    def command(self) -> Decorator:
        """Declare a capability that changes something."""
        return self._decorator("command")

    def lifespan(self, opener: Opener) -> Opener:
        """Declare a generator that yields `call.state` once, and closes it afterwards.

        It may be async, and may take the module's settings as its one argument.
        """
        self.opener = opener
        return opener

    def _decorator(self, kind: Literal["query", "command"]) -> Decorator:
        def decorator(handler: Callable[..., Any] | None = None, **options: Unpack[Options]) -> Any:
            if handler is None:
                return lambda handler: decorator(handler, **options)
            capability: Capability[Any, Any] = Capability(self, kind, handler, options)
            self.capabilities.append(capability)
            return capability

        return cast(Decorator, decorator)

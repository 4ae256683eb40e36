"""`Module`, whose decorators declare capabilities and what they share."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Literal, Protocol, TypeVar, Unpack, cast, overload

from ._call.context import CallContext
from ._declaration.capability import Capability, Declarations, In, Options, Out

_Generator = TypeVar("_Generator", bound=Callable[..., Any])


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


class Module(Declarations):
    """A named group of capabilities, with their settings and what they share.

    `repos` is a function of its settings: the repositories that a token's `repos` may name.
    """

    def __init__(
        self,
        id: str,
        *,
        settings: type | None = None,
        description: str = "",
        repos: Callable[[Any], Iterable[str]] | None = None,
    ) -> None:
        self.id = id
        self.settings_type = settings
        self.description = description
        self.repos = repos
        self.capabilities = []
        self.opener = None
        self.middlewares = []
        self.home = sys._getframe(1).f_globals.get("__name__", "")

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

    def lifespan(self, opener: _Generator) -> _Generator:
        """Declare a generator that yields `call.state` once, and closes it afterwards.

        It may be async, and may take the module's settings as its one argument.
        """
        self.opener = opener
        return opener

    def middleware(self, middleware: _Generator) -> _Generator:
        """Declare a generator `(call, request)` that runs around each call of this module.

        Its `yield` gives the result, or raises the handler's error. It may be async.
        """
        self.middlewares.append(middleware)
        return middleware

    def _decorator(self, kind: Literal["query", "command"]) -> Decorator:
        def decorator(handler: Callable[..., Any] | None = None, **options: Unpack[Options]) -> Any:
            if handler is None:
                return lambda handler: decorator(handler, **options)
            capability: Capability[Any, Any] = Capability(self, kind, handler, options)
            self.capabilities.append(capability)
            return capability

        return cast(Decorator, decorator)

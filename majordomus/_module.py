"""`Module`, whose decorators declare capabilities and what they share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, cast

from ._declaration.capability import Capability, Declarations, Options
from ._declaration.schema_capability import SchemaCapability, SchemaSource
from ._errors import RegistryError

if TYPE_CHECKING:
    from ._decorators import Decorator

_Generator = TypeVar("_Generator", bound=Callable[..., Any])
_Verifier = TypeVar("_Verifier", bound=Callable[..., Any])

# What people write out of habit from FastAPI and FastMCP.
_FOR_OTHERS = {
    "get": '@module.query(http="GET /path")',
    **{
        method: f'@module.command(http="{method.upper()} /path")'
        for method in ("post", "put", "patch", "delete")
    },
    "tool": "@module.query(mcp=True) or @module.command(mcp=True)",
    "resource": "@module.query(resource=URI)",
    "prompt": "@module.query(prompt=True)",
}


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
        self.verifier = None
        self.middlewares = []
        self.home = sys._getframe(1).f_globals.get("__name__", "")

    def __repr__(self) -> str:
        return f"Module({self.id!r})"

    if not TYPE_CHECKING:  # a type checker would take every name for an attribute

        def __getattr__(self, name):
            if name in _FOR_OTHERS:
                raise AttributeError(f"a Module has no {name!r}; write {_FOR_OTHERS[name]}")
            return object.__getattribute__(self, name)

    @property
    def query(self) -> Decorator:
        """Declare a capability that only reads."""
        return self._decorator("query")

    @property
    def command(self) -> Decorator:
        """Declare a capability that changes something."""
        return self._decorator("command")

    def declare(
        self,
        kind: Literal["query", "command"],
        handler: Callable[..., Any],
        *,
        input: SchemaSource,
        output: SchemaSource,
        description: str = "",
        **options: Unpack[Options],
    ) -> Capability[Any, Any]:
        """Declare a capability by two JSON Schemas, each a dict or a function that gives one.

        The handler takes the input as JSON, and the call. It gives JSON, and may be async. If it
        yields, it is a stream, and `output` is the schema of the list of its items.
        """
        capability = SchemaCapability(self, kind, handler, options, description, (input, output))
        self.capabilities.append(capability)
        return capability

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
        if not callable(middleware):
            raise TypeError("@module.middleware takes no argument, and runs on every transport")
        self.middlewares.append(middleware)
        return middleware

    def authenticator(self, verify: _Verifier) -> _Verifier:
        """Declare a function that gives a bearer token's `Caller`, or None if it does not know it.

        It may be async, and may take the module's settings as a second argument and its state as
        a third. With one, a server asks every caller for a token.
        """
        if self.verifier is not None:
            raise RegistryError([f"the module {self.id!r} has two authenticators; keep one"])
        self.verifier = verify
        return verify

    def _decorator(self, kind: Literal["query", "command"]) -> Decorator:
        def decorator(handler: Callable[..., Any] | None = None, **options: Unpack[Options]) -> Any:
            if handler is None:
                return lambda handler: decorator(handler, **options)
            if isinstance(handler, str):
                keyword = "http" if "/" in handler else "name"
                raise TypeError(f"@module.{kind} takes only keywords; write {keyword}={handler!r}")
            capability: Capability[Any, Any] = Capability(self, kind, handler, options)
            self.capabilities.append(capability)
            return capability

        return cast("Decorator", decorator)

"""The registry: a checked service, and the direct call."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, overload

import msgspec

from ._call.caller import LOCAL_USER, Caller
from ._call.current import CURRENT_CALL
from ._call.invocation import DIRECT, Budget, Callee, Invocation, Reply, id_of
from ._declaration.capability import Capability, In, Out
from ._errors import InvalidInput, NotFound, RegistryError, unknown
from ._execution.executor import Executor
from ._execution.runtime import Runtime
from ._loading.registry_file import OUR_TRANSPORTS, Blueprint, find_registry_file, read_blueprint
from ._loading.service import Service, assemble
from ._module import Module
from ._transport import Client, Exposure
from ._types.json_values import as_input

_StrPath = str | os.PathLike[str]
_Who = Caller | None
_Value = TypeVar("_Value")


class Budgeted(msgspec.Struct, Generic[_Value], frozen=True):
    """A result within its budget, and one record (a JSON object) for each cut."""

    value: _Value
    cuts: list[dict[str, Any]]


class Registry:
    """Capabilities, checked and frozen. As a context manager, it closes its modules' state.

    Raises `RegistryError`, with every fault, if a declaration or a setting is wrong.
    """

    def __init__(
        self,
        modules: list[Module] | tuple[Module, ...],
        *,
        name: str = "majordomus",
        root: _StrPath = ".",
        settings: Mapping[str, Any] | None = None,
        transports: Mapping[str, str] | None = None,
        middleware: Sequence[Callable[..., Any]] = (),
        version: str | None = None,
        description: str = "",
    ) -> None:
        chosen = OUR_TRANSPORTS if transports is None else transports
        blueprint = Blueprint(name, tuple(modules), chosen, tuple(middleware), version, description)
        self._adopt(assemble(blueprint, root, dict(settings or {})).checked())

    @classmethod
    def load(
        cls,
        path: _StrPath | None = None,
        root: _StrPath = ".",
        settings: Mapping[str, Any] | None = None,
    ) -> Registry:
        """Read a registry file: `path`, else `MAJORDOMUS_REGISTRY`, else the package's own."""
        blueprint = read_blueprint(find_registry_file(path))
        return Registry._of(assemble(blueprint, root, dict(settings or {})).checked())

    @staticmethod
    def _of(service: Service) -> Registry:
        registry = object.__new__(Registry)
        registry._adopt(service)
        return registry

    def _adopt(self, service: Service) -> None:
        self._service = service
        self._executor = Executor(self, service)
        self._warned: set[str] = set()

    def __repr__(self) -> str:
        return f"<Registry {self.name!r} of {len(self.capabilities)} capabilities>"

    @property
    def name(self) -> str:
        return self._service.blueprint.name

    @property
    def version(self) -> str | None:
        """The service's own version, if it states one."""
        return self._service.blueprint.version

    @property
    def description(self) -> str:
        return self._service.blueprint.description

    @property
    def root(self) -> Path:
        return self._service.root

    @property
    def capabilities(self) -> Mapping[str, Capability[Any, Any]]:
        """By id."""
        return self._service.capabilities

    @property
    def transports(self) -> tuple[str, ...]:
        """Their names, `direct` first."""
        return tuple(self._service.transports)

    @property
    def runtime(self) -> Runtime:
        """For a transport or a system module: the settings, the store, who a token is."""
        return self._executor.runtime

    def exposures(self, capability: Callee) -> Mapping[str, Exposure]:
        """By transport. One that is absent does not carry the capability."""
        return self._service.exposures[self.runtime._find(id_of(capability)).id]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of every id, schema and exposure."""
        from ._loading.fingerprint import fingerprint

        return fingerprint(self._service)

    def invoke(self, invocation: Invocation) -> Reply:
        """What a transport calls: the reply, or a `CapabilityError`."""
        return self._executor.run(invocation)

    async def ainvoke(self, invocation: Invocation) -> Reply:
        """`invoke` for async code. Cancelling the task cancels the call."""
        return await self._executor.arun(invocation)

    @overload
    def call(self, capability: Capability[None, Out], /, *, caller: _Who = None) -> Out: ...
    @overload
    def call(
        self, capability: Capability[In, Out], input: In, /, *, caller: _Who = None
    ) -> Out: ...
    @overload
    def call(self, capability: str, input: object = None, /, *, caller: _Who = None) -> Any: ...
    def call(self, capability: Callee, input: object = None, /, *, caller: _Who = None) -> Any:
        """The whole result, or a `CapabilityError`. The input is its struct, or a dict.

        The call has the rights of the `caller`, who is the local user by default.
        """
        return self.invoke(self._direct(capability, input, caller)).value

    @overload
    async def acall(self, capability: Capability[None, Out], /, *, caller: _Who = None) -> Out: ...
    @overload
    async def acall(
        self, capability: Capability[In, Out], input: In, /, *, caller: _Who = None
    ) -> Out: ...
    @overload
    async def acall(
        self, capability: str, input: object = None, /, *, caller: _Who = None
    ) -> Any: ...
    async def acall(
        self, capability: Callee, input: object = None, /, *, caller: _Who = None
    ) -> Any:
        """`call` for async code. A `def` handler runs on a worker thread."""
        return (await self.ainvoke(self._direct(capability, input, caller))).value

    @overload
    def call_within(
        self, budget: int, capability: Capability[None, Out], /, *, caller: _Who = None
    ) -> Budgeted[Out]: ...
    @overload
    def call_within(
        self, budget: int, capability: Capability[In, Out], input: In, /, *, caller: _Who = None
    ) -> Budgeted[Out]: ...
    @overload
    def call_within(
        self, budget: int, capability: str, input: object = None, /, *, caller: _Who = None
    ) -> Budgeted[Any]: ...
    def call_within(
        self, budget: int, capability: Callee, input: object = None, /, *, caller: _Who = None
    ) -> Any:
        """`call`, with the result cut to `budget` tokens. It still meets its type."""
        return _budgeted(self.invoke(self._direct(capability, input, caller, budget)))

    @overload
    async def acall_within(
        self, budget: int, capability: Capability[None, Out], /, *, caller: _Who = None
    ) -> Budgeted[Out]: ...
    @overload
    async def acall_within(
        self, budget: int, capability: Capability[In, Out], input: In, /, *, caller: _Who = None
    ) -> Budgeted[Out]: ...
    @overload
    async def acall_within(
        self, budget: int, capability: str, input: object = None, /, *, caller: _Who = None
    ) -> Budgeted[Any]: ...
    async def acall_within(
        self, budget: int, capability: Callee, input: object = None, /, *, caller: _Who = None
    ) -> Any:
        """`call_within` for async code."""
        return _budgeted(await self.ainvoke(self._direct(capability, input, caller, budget)))

    def connect(self, transport: str) -> AbstractContextManager[Client]:
        """A client for one transport, with the local user's rights and no result budget.

        It starts what it needs, such as a server on loopback, and stops it afterwards.
        """
        if transport not in self._service.transports:
            raise NotFound(unknown("transport", transport, self.transports), field="transport")
        return self._service.transports[transport].connect(self)

    def asgi(self) -> Any:
        """What `serve` serves, as an ASGI app to run or to mount in another."""
        path = self._service.blueprint.transports.get("http")
        if path is None:
            raise RegistryError(["the transport http is switched off; add it to `transports`"])
        return import_module(path).transport.asgi(self)

    def close(self) -> None:
        """Close what the modules opened. A later call opens it again."""
        self._executor.close()

    async def aclose(self) -> None:
        await self._executor.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _direct(
        self, capability: Callee, input: object, caller: _Who, tokens: int = 0
    ) -> Invocation:
        if type(tokens) is not int or tokens < 0:
            raise InvalidInput("the budget must be a whole number of tokens, or 0 for none")
        if caller is None and (call := CURRENT_CALL.get()) and not call.caller.local:
            self._warn_of_rights(call.capability.id)
        budget = Budget(tokens, spell=None) if tokens else None
        what = id_of(capability), as_input(input)
        return Invocation(*what, DIRECT, caller or LOCAL_USER, budget=budget)

    def _warn_of_rights(self, capability_id: str) -> None:
        import logging

        if capability_id not in self._warned:
            self._warned.add(capability_id)
            logging.getLogger("majordomus").warning(
                "%s calls the registry with the local user's rights, for a caller who is not "
                "local; use call.call(...) to keep the caller, or pass caller= if that is meant",
                capability_id,
            )


def _budgeted(reply: Reply) -> Budgeted[Any]:
    return Budgeted(reply.value, reply.meta["truncations"] if reply.meta else [])

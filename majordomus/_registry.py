"""The registry: a checked service, and the direct call."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, overload

import msgspec

from ._config.registry_file import OUR_TRANSPORTS, Blueprint, find_registry_file, read_blueprint
from ._declaration import Capability, In, Module, Out
from ._errors import InvalidInput, NotFound, RegistryError, unknown
from ._execution.executor import Executor
from ._execution.invocation import Invocation, Reply
from ._service import Service, assemble
from ._transport import DIRECT, Client, Exposure
from ._types.inputs import to_json

_StrPath = str | os.PathLike[str]
_Target = str | Capability[Any, Any]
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
    ) -> None:
        chosen = OUR_TRANSPORTS if transports is None else transports
        blueprint = Blueprint(name, tuple(modules), chosen)
        self._adopt(_checked(assemble(blueprint, root, dict(settings or {}))))

    @classmethod
    def load(
        cls,
        path: _StrPath | None = None,
        root: _StrPath = ".",
        settings: Mapping[str, Any] | None = None,
    ) -> Registry:
        """Read a registry file: `path`, else `MAJORDOMUS_REGISTRY`, else the package's own."""
        blueprint = read_blueprint(find_registry_file(path))
        return registry_for(_checked(assemble(blueprint, root, dict(settings or {}))))

    def _adopt(self, service: Service) -> None:
        self._service = service
        self._executor = Executor(self, service)

    def __repr__(self) -> str:
        return f"<Registry {self.name!r} of {len(self.capabilities)} capabilities>"

    @property
    def name(self) -> str:
        return self._service.blueprint.name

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

    def exposures(self, capability: _Target) -> Mapping[str, Exposure]:
        """By transport. One that is absent does not carry the capability."""
        return self._service.exposures[self._executor.find(_id(capability)).id]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of every id, schema and exposure."""
        from ._fingerprint import fingerprint

        return fingerprint(self._service)

    @overload
    def call(self, capability: Capability[None, Out], /) -> Out: ...
    @overload
    def call(self, capability: Capability[In, Out], input: In, /) -> Out: ...
    @overload
    def call(self, capability: str, input: object = None, /) -> Any: ...
    def call(self, capability: _Target, input: object = None, /) -> Any:
        """The whole result, or a `CapabilityError`. The input is its struct, or a dict."""
        return self._executor.run(_invocation(capability, input)).value

    @overload
    async def acall(self, capability: Capability[None, Out], /) -> Out: ...
    @overload
    async def acall(self, capability: Capability[In, Out], input: In, /) -> Out: ...
    @overload
    async def acall(self, capability: str, input: object = None, /) -> Any: ...
    async def acall(self, capability: _Target, input: object = None, /) -> Any:
        """`call` for async code. A `def` handler runs on a worker thread."""
        return (await self._executor.arun(_invocation(capability, input))).value

    @overload
    def call_within(self, budget: int, capability: Capability[None, Out], /) -> Budgeted[Out]: ...
    @overload
    def call_within(
        self, budget: int, capability: Capability[In, Out], input: In, /
    ) -> Budgeted[Out]: ...
    @overload
    def call_within(
        self, budget: int, capability: str, input: object = None, /
    ) -> Budgeted[Any]: ...
    def call_within(self, budget: int, capability: _Target, input: object = None, /) -> Any:
        """`call`, with the result cut to `budget` tokens. It still meets its type."""
        return _budgeted(self._executor.run(_invocation(capability, input, budget)))

    @overload
    async def acall_within(
        self, budget: int, capability: Capability[None, Out], /
    ) -> Budgeted[Out]: ...
    @overload
    async def acall_within(
        self, budget: int, capability: Capability[In, Out], input: In, /
    ) -> Budgeted[Out]: ...
    @overload
    async def acall_within(
        self, budget: int, capability: str, input: object = None, /
    ) -> Budgeted[Any]: ...
    async def acall_within(self, budget: int, capability: _Target, input: object = None, /) -> Any:
        """`call_within` for async code."""
        return _budgeted(await self._executor.arun(_invocation(capability, input, budget)))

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


def executor_of(registry: Registry) -> Executor:
    """For our own transports and modules. It is not public."""
    return registry._executor


def service_of(registry: Registry) -> Service:
    """For our own transports and modules. It is not public."""
    return registry._service


def registry_for(service: Service) -> Registry:
    registry = object.__new__(Registry)
    registry._adopt(service)
    return registry


def with_settings(registry: Registry, settings: Mapping[str, Any]) -> Registry:
    """A second registry of the same modules, with these settings laid over the first's."""
    service = registry._service
    given = {key: value for key, value in service.given.items() if key not in settings}
    return registry_for(_checked(assemble(service.blueprint, service.root, {**given, **settings})))


def _checked(service: Service) -> Service:
    if service.faults:
        raise RegistryError(service.faults)
    return service


def _id(capability: _Target) -> str:
    return capability.id if isinstance(capability, Capability) else capability


def _invocation(capability: _Target, input: object, budget: int = 0) -> Invocation:
    if type(budget) is not int or budget < 0:
        raise InvalidInput("the budget must be a whole number of tokens, or 0 for none")
    return Invocation(_id(capability), to_json(input), DIRECT, budget=budget)


def _budgeted(reply: Reply) -> Budgeted[Any]:
    return Budgeted(reply.value, reply.meta["truncations"] if reply.meta else [])

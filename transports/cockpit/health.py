"""Whether the servers behind mounted modules answer."""

from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

import msgspec

from majordomus import Caller, Capability, Registry


class _Contact(Protocol):
    state: str
    error: str | None


@runtime_checkable
class _Mounted(Protocol):
    """A transport imports no capability, so a mount is known by its shape."""

    health: _Contact


class ModuleHealth(msgspec.Struct, frozen=True):
    """As of the last contact. `state` is `up`, `down`, or `idle` before the first."""

    state: str
    error: str | None


def health_of(
    registry: Registry, caller: Caller, usable: Iterable[Capability[Any, Any]]
) -> dict[str, ModuleHealth]:
    """By module. One that was down at the load has no capability that a right could admit."""
    modules: dict[str, object] = {each.module.id: each.module for each in usable}
    found = {
        id: ModuleHealth(each.health.state, each.health.error)
        for id, each in modules.items()
        if isinstance(each, _Mounted)
    }
    if caller.capabilities is None and caller.tags is None:
        found |= {id: ModuleHealth("down", why) for id, why in registry.runtime.outages.items()}
    return found

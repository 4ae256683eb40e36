"""The capabilities that a caller may see."""

from collections.abc import Iterable
from typing import Any

from majordomus import Caller, Capability, NotFound, Registry
from majordomus.extend import CapabilityDescription, CapabilitySummary, unknown

from .reports import Listing, ListInput


def visible(registry: Registry, caller: Caller) -> list[Capability[Any, Any]]:
    return [each for each in registry.capabilities.values() if caller.may_use(each)]


def list_visible(registry: Registry, caller: Caller, request: ListInput) -> Listing:
    capabilities = visible(registry, caller)
    require_known("module", request.module, (each.module.id for each in capabilities))
    require_known("tag", request.tag, (tag for each in capabilities for tag in each.tags))
    require_known("transport", request.transport, registry.transports)
    summaries = [
        CapabilitySummary.of(registry, capability)
        for capability in capabilities
        if request.module in (None, capability.module.id)
        and request.tag in (None, *capability.tags)
        and request.transport in (None, *registry.exposures(capability))
    ]
    return Listing(registry.name, summaries)


def describe_visible(registry: Registry, caller: Caller, id: str) -> CapabilityDescription:
    """One that the caller may not use is as unknown as one that does not exist."""
    capabilities = {each.id: each for each in visible(registry, caller)}
    if id not in capabilities:
        raise NotFound(unknown("capability", id, capabilities), field="id")
    return CapabilityDescription.of(registry, capabilities[id])


def require_known(kind: str, name: str | None, known: Iterable[str], field: str = "") -> None:
    """A misspelt filter would otherwise pass for an empty answer."""
    names = sorted(set(known))
    if name is not None and name not in names:
        raise NotFound(unknown(kind, name, names), field=field or kind)

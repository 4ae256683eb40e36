"""The part of the matrix that a run asks for."""

from fnmatch import fnmatchcase

import msgspec

from majordomus import Caller, NotFound, Refused, Registry
from majordomus.extend import Target, Unmeasured, unknown

from .reports import DIRECT


class Selection(msgspec.Struct, frozen=True):
    """Id patterns and transports. With none of a kind, all of that kind are selected."""

    patterns: tuple[str, ...] = ()
    transports: tuple[str, ...] = ()

    def admits(self, target: Target | Unmeasured) -> bool:
        carried = not self.transports or target.transport in self.transports
        return carried and self.names(target.capability)

    def names(self, capability_id: str) -> bool:
        return any(fnmatchcase(capability_id, pattern) for pattern in self.patterns or ("*",))


def select(registry: Registry, selection: Selection, caller: Caller) -> list[Target]:
    """In the order of their declarations. Raises rather than give none."""
    usable = {id: each for id, each in registry.capabilities.items() if caller.may_use(each)}
    for pattern in selection.patterns:
        if not any(fnmatchcase(id, pattern) for id in usable):
            is_module = any(each.module.id == pattern for each in usable.values())
            remedy = f"for the whole module, write '{pattern}.*'" if is_module else None
            detail = unknown("capability", pattern, usable)
            raise NotFound(detail, field="capability", remedy=remedy)
    for name in selection.transports:
        if name not in registry.transports:
            raise NotFound(unknown("transport", name, registry.transports), field="transport")
    named = [each for id, each in usable.items() if selection.names(id)]
    declared = [target for each in named for target in Target.all_of(registry, each)]
    if targets := [target for target in declared if selection.admits(target)]:
        return targets
    if declared:
        carriers = ", ".join(dict.fromkeys(target.transport for target in declared))
        raise Refused(
            f"nothing selected has a target on {', '.join(selection.transports)}",
            field="transport",
            remedy=f"choose from {carriers}",
        )
    reasons = "; ".join(f"{each.id}: {Unmeasured.of(each, DIRECT).reason}" for each in named)
    raise Refused(f"nothing to measure. {reasons}", field="capability")

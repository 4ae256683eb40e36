"""The benchmark matrix, derived from a registry: capability by transport by case."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from .._call.caller import Caller
from .._declaration.capability import Capability
from .._registry import Registry


class Target(msgspec.Struct, frozen=True):
    """One thing to measure: a case of a capability, on one transport."""

    capability: Annotated[str, Meta(description="The capability's id.")]
    transport: Annotated[str, Meta(description="The transport's name.")]
    case: Annotated[str, Meta(description="The case's name.")]

    def __str__(self) -> str:
        return f"{self.capability} [{self.case}] on {self.transport}"

    @staticmethod
    def all_of(registry: Registry, capability: Capability[Any, Any]) -> list[Target]:
        """Case by case. None if it is waived, never runs, or has no case to measure."""
        if not capability.runs or capability.benchmark is not None:
            return []
        return [
            Target(capability.id, transport, name)
            for name, case in capability.cases.items()
            if capability.kind == "query" or case.repeatable
            for transport in registry.exposures(capability)
        ]


class Unmeasured(msgspec.Struct, frozen=True):
    """A capability that has no benchmark on a transport that it declares."""

    capability: Annotated[str, Meta(description="The capability's id.")]
    transport: Annotated[str, Meta(description="The transport's name.")]
    reason: Annotated[str, Meta(description="What it lacks, or why it is waived.")]

    @staticmethod
    def of(capability: Capability[Any, Any], transport: str) -> Unmeasured:
        return Unmeasured(capability.id, transport, _why_unmeasured(capability))


class Coverage(msgspec.Struct, frozen=True):
    """How much of the benchmark matrix can be measured."""

    required: Annotated[int, Meta(description="The covered and the missing targets together.")]
    covered: Annotated[int, Meta(description="The targets that have a case to measure.")]
    missing: Annotated[list[Unmeasured], Meta(description="Required, with no case to measure.")]
    waived: Annotated[list[Unmeasured], Meta(description="Declared to need no benchmark.")]

    @staticmethod
    def of(registry: Registry, caller: Caller | None = None) -> Coverage:
        """Of the capabilities that run, and that the caller may use."""
        covered = 0
        missing: list[Unmeasured] = []
        waived: list[Unmeasured] = []
        for capability in registry.capabilities.values():
            if not capability.runs or (caller is not None and not caller.may_use(capability)):
                continue
            if targets := Target.all_of(registry, capability):
                covered += len(targets)
                continue
            listed = missing if capability.benchmark is None else waived
            listed += [Unmeasured.of(capability, name) for name in registry.exposures(capability)]
        return Coverage(covered + len(missing), covered, missing, waived)


def _why_unmeasured(capability: Capability[Any, Any]) -> str:
    """For a capability that has no targets."""
    if not capability.runs:
        return f"it is {capability.stability}, and never runs"
    if capability.benchmark is not None:
        return capability.benchmark.reason
    if capability.kind == "command":
        add = 'add cases={"NAME": Case(INPUT, repeatable=True)}'
        return f"a command needs a repeatable case; {add}, or benchmark=Waived(REASON)"
    return 'it has no case; add cases={"NAME": INPUT}, or benchmark=Waived(REASON)'

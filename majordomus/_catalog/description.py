"""All that is known of one capability: what `describe`, the reference and the cockpit show."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from .._call.job_status import JOB_SECONDS
from .._declaration.capability import Capability, Stability
from .._registry import Registry
from .._types.json_values import to_json
from .matrix import Target


class ExposureDescription(msgspec.Struct):
    """How one transport carries a capability, or that it does not."""

    transport: Annotated[str, Meta(description="The transport's name.")]
    address: Annotated[
        str | None,
        Meta(description="The route, command or tool name; null if the transport lacks it."),
    ]
    bindings: Annotated[
        dict[str, str],
        Meta(description="Flags, positions, headers and resources, each with the field it fills."),
    ]


class CacheDescription(msgspec.Struct):
    """How results are kept."""

    max_entries: Annotated[int, Meta(description="The most results kept.")]
    ttl: Annotated[
        float | None, Meta(description="The seconds for which each is kept; null for no limit.")
    ]


class BenchmarkPolicy(msgspec.Struct):
    """Whether a benchmark must cover the capability."""

    required: Annotated[bool, Meta(description="False if the benchmark is waived.")]
    reason: Annotated[str | None, Meta(description="Why it is waived.")]


class Policies(msgspec.Struct, omit_defaults=True):
    """What holds for a capability on every transport."""

    cache: Annotated[CacheDescription | None, Meta(description="Null if the cache is off.")]
    benchmark: Annotated[BenchmarkPolicy, Meta(description="The benchmark policy.")]
    timeout: Annotated[
        float | None, Meta(description="The seconds that a call may take; null for no limit.")
    ]
    scopes: Annotated[list[str], Meta(description="The scopes that a caller needs.")] = []
    public: Annotated[bool, Meta(description="Whether a call needs no token.")] = False


class CaseDescription(msgspec.Struct, omit_defaults=True):
    """A benchmark case, which is also an example."""

    name: Annotated[str, Meta(description="The case's name.")]
    input: Annotated[
        dict[str, Any] | None, Meta(description="Its input; null if a setup makes the input.")
    ]
    answers: Annotated[dict[str, Any], Meta(description="Its answers to questions, by key.")] = {}


class CapabilitySummary(msgspec.Struct):
    """A capability, and where it can be called."""

    id: Annotated[str, Meta(description="The module's id, a dot, and the name.")]
    module: Annotated[str, Meta(description="The id of the module that declares it.")]
    kind: Annotated[
        Literal["query", "command"], Meta(description="A query reads; a command changes something.")
    ]
    summary: Annotated[str, Meta(description="What it does, in a line.")]
    tags: Annotated[list[str], Meta(description="Its tags.")]
    stability: Annotated[
        Stability, Meta(description="How far it is; planned and unsupported are never run.")
    ]
    exposures: Annotated[
        list[ExposureDescription], Meta(description="One entry for every transport.")
    ]

    @staticmethod
    def of(registry: Registry, capability: Capability[Any, Any]) -> CapabilitySummary:
        exposed = registry.exposures(capability)
        exposures = [
            ExposureDescription(name, exposed[name].address, dict(exposed[name].bindings))
            if name in exposed
            else ExposureDescription(name, None, {})
            for name in registry.transports
        ]
        return CapabilitySummary(
            id=capability.id,
            module=capability.module.id,
            kind=capability.kind,
            summary=capability.summary,
            tags=list(capability.tags),
            stability=capability.stability,
            exposures=exposures,
        )


class CapabilityDescription(CapabilitySummary):
    """A capability in full."""

    description: Annotated[str, Meta(description="Its documentation.")]
    input_schema: Annotated[dict[str, Any], Meta(description="The JSON Schema of its input.")]
    output_schema: Annotated[dict[str, Any], Meta(description="The JSON Schema of its output.")]
    policies: Annotated[Policies, Meta(description="Its access, cache, benchmark and timeout.")]
    cases: Annotated[list[CaseDescription], Meta(description="Its benchmark cases.")]
    benchmark_targets: Annotated[
        list[Target], Meta(description="What the benchmark measures: each case on each transport.")
    ]
    view: Annotated[list[dict[str, Any]], Meta(description="How the cockpit shows its result.")]
    stream: Annotated[bool, Meta(description="Whether its items are sent as they come.")] = False
    job: Annotated[bool, Meta(description="Whether a call can outlive its request.")] = False
    questions: Annotated[list[str], Meta(description="The keys that its cases answer.")] = []
    deprecated: Annotated[bool, Meta(description="Whether callers should stop using it.")] = False

    @staticmethod
    def of(registry: Registry, capability: Capability[Any, Any]) -> CapabilityDescription:
        view = capability.options.get("view", ())
        hints = [view] if isinstance(view, Mapping) else view
        return CapabilityDescription(
            **msgspec.structs.asdict(CapabilitySummary.of(registry, capability)),
            description=capability.description,
            input_schema=capability.input.schema(),
            output_schema=capability.output.schema(),
            policies=_policies(registry, capability),
            cases=[
                CaseDescription(
                    name, None if case.setup else to_json(case.input), to_json(dict(case.answers))
                )
                for name, case in capability.cases.items()
            ],
            benchmark_targets=Target.all_of(registry, capability),
            view=[to_json(dict(each)) for each in hints if isinstance(each, Mapping)],
            stream=capability.is_stream,
            job=bool(capability.options.get("job")),
            questions=capability.questions,
            deprecated=capability.deprecated,
        )


def _policies(registry: Registry, capability: Capability[Any, Any]) -> Policies:
    cache, waiver = capability.cache, capability.benchmark
    limits = registry.runtime.settings["limits"]
    default_seconds = JOB_SECONDS if capability.is_job else limits.call_seconds
    return Policies(
        cache=CacheDescription(cache.max_entries, _finite(cache.ttl)) if cache else None,
        benchmark=BenchmarkPolicy(waiver is None, waiver.reason if waiver else None),
        timeout=_finite(capability.options.get("timeout", default_seconds)),
        scopes=list(capability.scopes),
        public=capability.public,
    )


def _finite(seconds: float) -> float | None:
    return float(seconds) if math.isfinite(seconds) else None

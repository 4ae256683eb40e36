"""What a server tells a remote client: all that it needs to call, and to build its commands."""

import math
from typing import Any, Literal

import msgspec

from majordomus import Caller, Capability, NotFound, Registry, Unauthenticated
from majordomus.extend import Mark, Stability, to_json

from .routes import Route

OFFERS_PATH = "/.well-known/majordomus"
OFFERS_VERSION = 1
# A value of the metadata header: a cut result comes as {"result": …, "budget": …}.
ENVELOPE = "envelope"

_PLACING = (Mark.BODY, Mark.HEADER, Mark.HEADER_ONLY, Mark.PIPED, Mark.POSITIONAL)


class HttpOffer(msgspec.Struct, frozen=True):
    """One capability. `marks` go by the input's fields, and `addresses` by transport."""

    kind: Literal["query", "command"]
    description: str
    stability: Stability
    deprecated: bool
    stream: bool
    job: bool
    exit_status: bool
    prints_text: bool
    timeout: float | None
    route: Route
    addresses: dict[str, str]
    marks: dict[str, dict[str, Any]]
    cases: dict[str, Any]
    # A client reads only the schemas that it needs.
    input_schema: msgspec.Raw
    output_schema: msgspec.Raw


class HttpOffers(msgspec.Struct, frozen=True):
    version: int
    name: str
    app_version: str | None
    description: str
    body_bytes: int
    jobs_module: str | None
    modules: dict[str, str]
    capabilities: dict[str, HttpOffer]


def offers_for(registry: Registry, caller: Caller) -> HttpOffers:
    offered = [
        each for each in registry.capabilities.values() if _is_offered(registry, each, caller)
    ]
    return HttpOffers(
        OFFERS_VERSION,
        registry.name,
        registry.version,
        registry.description,
        registry.runtime.settings["limits"].body_bytes,
        registry.runtime.jobs.module if registry.runtime.has_jobs else None,
        {each.module.id: each.module.description for each in offered},
        {each.id: _offer(registry, each) for each in offered},
    )


async def require_offered(registry: Registry, capability_id: str, caller: Caller) -> None:
    """Raise what a call would, so that a client learns why a capability is not among them."""
    capability = registry.capabilities.get(capability_id)
    if capability and _is_offered(registry, capability, caller):
        return
    if caller is registry.runtime.guest:  # or a guest could tell which ids exist
        raise Unauthenticated("this call needs a token", remedy="sign in, and call again")
    try:
        await registry.runtime.admit(caller, capability_id)
    except NotFound as error:
        raise NotFound(error.detail, field="id") from None
    raise NotFound(f"{capability_id} is not on http", field="id", remedy="declare it with http=")


def _is_offered(registry: Registry, capability: Capability[Any, Any], caller: Caller) -> bool:
    return "http" in registry.exposures(capability) and caller.may_use(capability)


def _offer(registry: Registry, capability: Capability[Any, Any]) -> HttpOffer:
    exposures = registry.exposures(capability)
    seconds = capability.options.get("timeout", registry.runtime.settings["limits"].call_seconds)
    is_bounded = math.isfinite(seconds) and not capability.is_job  # a job may wait in its queue
    marks = {
        name: {str(mark): value for mark, value in field.shape.marks.items() if mark in _PLACING}
        for name, field in capability.input_shape.fields.items()
    }
    return HttpOffer(
        capability.kind,
        capability.description,
        capability.stability,
        capability.deprecated,
        capability.is_stream,
        capability.is_job,
        "exit_status" in capability.options,
        capability.signature.is_plain or "render" in capability.options,
        seconds if is_bounded else None,
        Route.of(exposures["http"]),
        {transport: each.address for transport, each in exposures.items()},
        {name: each for name, each in marks.items() if each},
        {name: to_json(case.input) for name, case in capability.cases.items() if not case.setup},
        msgspec.Raw(msgspec.json.encode(capability.input.schema())),
        msgspec.Raw(msgspec.json.encode(capability.output.schema())),
    )

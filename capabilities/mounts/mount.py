"""A mount as a module, with a capability for each offer."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any

import msgspec

from majordomus import (
    Cache,
    CallContext,
    CapabilityError,
    Case,
    Content,
    Module,
    Tool,
    Varies,
    Waived,
)
from majordomus.extend import Mark, to_json

from .naming import OfferNames, tool_name
from .offers import Json, Offer, Offering, Uncarried
from .spec import MountSpec, shown_variable
from .upstream import MountedServer, MountHealth

_NO_CASES = Waived("it is mounted, and the registry file gives it no case")
_Blocks = str | list[Content]
_DEEPEST_CASE = 100
_VARYING = {"x-majordomus-marks": {Mark.VARIES: True}}


class Mount(Module):
    def __init__(self, name: str, spec: MountSpec, registry_name: str) -> None:
        super().__init__(name, description=spec.description)
        self.spec = spec
        self.registry_name = registry_name
        # `install` tells its user to give these to the client.
        self.needed_variables = list(filter(shown_variable, spec.variables))
        self.health = MountHealth()
        self.is_locked = False
        self.skipped: list[Uncarried] = []
        self._offers: list[Offer] = []
        self.lifespan(self._serve)

    def open_server(self) -> MountedServer:
        if self.spec.openapi:
            from .openapi.service import RestService

            return RestService(
                self.id, self.spec, self.health, [each.route for each in self._offers]
            )
        from .mcp.server import ToolServer

        has_tasks = any(each.needs_task for each in self._offers)
        return ToolServer(self.id, self.spec, self.health, has_tasks)

    def adopt(self, offering: Offering) -> list[str]:
        """Declare its capabilities. Gives the faults of the mount's entry in the registry file."""
        names = OfferNames(self.spec, offering)
        self.description = self.description or offering.description
        self.skipped, self._offers = names.skipped, offering.offers
        for name, offer in names.chosen.items():
            cases = {
                title: Case(input, repeatable=True)
                for key, each in self.spec.cases.items()
                if names.matches([key], name)
                for title, input in each.items()
            }
            varies = names.matches(self.spec.varies, name)
            self.declare(
                offer.kind,
                partial(_forward, offer),
                input=partial(input_of, offer, offering),
                output=partial(output_of, offer, offering, self.spec.check_output, varies),
                description=offer.description,
                **self._options(name, offer, cases),
            )
        return [f"mounts.{self.id}: {each}" for each in (*names.faults, *self._case_faults())]

    def _options(self, name: str, offer: Offer, cases: dict[str, Case]) -> Json:
        spec = self.spec
        options: Json = {
            "name": name,
            "http": True,
            "cli": True,
            "mcp": Tool(tool_name(self.registry_name, self.id, name), offer.title, **offer.hints),
        }
        options |= {"cases": cases} if cases else {"benchmark": _NO_CASES}
        if spec.tags:
            options["tags"] = spec.tags
        if not offer.has_output_schema:
            options["render"] = _render_blocks
        if offer.deprecated:
            options["deprecated"] = True
        if spec.timeout:
            # The upstream's time runs once it is connected, so its client keeps that limit.
            options["timeout"] = spec.timeout + spec.start_seconds
        if spec.cache and offer.kind == "query":
            options["cache"] = Cache(spec.cache.max_entries, spec.cache.ttl)
        return options

    def _case_faults(self) -> Iterator[str]:
        for capability in self.capabilities if self.spec.cases else ():
            for title, case in capability.cases.items():
                try:
                    capability.input.check(case.input, _DEEPEST_CASE)
                except CapabilityError as error:
                    yield f"the case {title!r} of {capability.name} is not valid: {error.detail}"

    async def _serve(self) -> AsyncIterator[MountedServer]:
        import asyncio

        # Its imports take a second, for which the other calls on this loop should not wait.
        async with aclosing(await asyncio.to_thread(self.open_server)) as server:
            yield server


async def _forward(offer: Offer, input: Json, call: CallContext[None, MountedServer]) -> Any:
    return await call.state.call(offer, input, call)


def _render_blocks(result: _Blocks) -> str:
    if isinstance(result, str):
        return result
    return msgspec.json.format(msgspec.json.encode(to_json(result)), indent=2).decode()


def input_of(offer: Offer, offering: Offering) -> Json:
    return _schema(offer.input, offering, is_output=False)


def output_of(offer: Offer, offering: Offering, is_checked: bool, varies: bool) -> Any:
    """A JSON Schema, or for content blocks a type."""
    if not offer.has_output_schema:
        return Annotated[_Blocks, Varies] if varies else _Blocks
    schema = _schema(offer.output, offering, is_output=True)
    if not is_checked and schema.get("title") != "File":
        schema = {}
    return schema | _VARYING if varies else schema


def _schema(text: msgspec.Raw, offering: Offering, *, is_output: bool) -> Json:
    from .schemas import bundled

    schema: Json = msgspec.json.decode(text)
    if offering.kind != "openapi":  # a tool's holds its own definitions
        return schema
    return bundled(schema, offering.definitions, is_output=is_output)

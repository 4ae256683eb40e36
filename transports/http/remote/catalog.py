"""A server's offers, as declarations on this side."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn
from urllib.parse import parse_qsl

import msgspec
from msgspec.structs import replace

from majordomus import Capability, Exposure, Module, Refused, Unavailable
from majordomus.extend import Invocation

from ..offers import OFFERS_VERSION, HttpOffer, HttpOffers


class _OffersVersion(msgspec.Struct):
    version: int


class RemoteCatalog:
    def __init__(self, body: bytes, url: str) -> None:
        try:
            if msgspec.json.decode(body, type=_OffersVersion).version > OFFERS_VERSION:
                raise Refused(f"{url} runs a newer majordomus", remedy="upgrade this one")
            served = msgspec.json.decode(body, type=HttpOffers)
        except (ValueError, RecursionError):
            raise no_registry(url) from None
        self.name, self.version, self.description = (
            served.name,
            served.app_version,
            served.description,
        )
        self.body_bytes, self.offers = served.body_bytes, served.capabilities
        self.jobs_module = served.jobs_module
        self.capabilities: dict[str, Capability[Any, Any]] = {}
        modules = {id: Module(id, description=about) for id, about in served.modules.items()}
        for id, offer in self.offers.items():
            module, _, name = id.partition(".")
            if module not in modules or not offer.route.path.startswith("/"):
                raise no_registry(url)
            self.capabilities[id] = declared = modules[module].declare(
                offer.kind,
                _items_elsewhere if offer.stream else _elsewhere,
                name=name,
                description=offer.description,
                input=partial(_marked_input, offer),
                output=partial(msgspec.json.decode, offer.output_schema),
                stability=offer.stability,
                deprecated=offer.deprecated,
                job=offer.job,
                cases=offer.cases,
            )
            declared.signature = replace(declared.signature, is_plain=offer.prints_text)

    def respelled(self, invocation: Invocation, notice: str) -> str:
        """The server words the call that gets a cut result's rest as a request."""
        spell = invocation.budget and invocation.budget.spell
        if spell and (found := re.search(r"(GET /\S+)\?(\S+)", notice)):
            for addresses in (each.addresses for each in self.offers.values()):
                if addresses.get("http") == found[1] and invocation.transport in addresses:
                    call = spell(addresses[invocation.transport], dict(parse_qsl(found[2], True)))
                    return notice.replace(found[0], call)
        return notice

    def exposures(self, capability_id: str) -> dict[str, Exposure]:
        return {name: Exposure(each) for name, each in self.offers[capability_id].addresses.items()}


def no_registry(url: str) -> Unavailable:
    remedy = "give the URL that `majordomus serve` prints, and upgrade the server if it is old"
    return Unavailable(f"{url} does not answer as a registry does", remedy=remedy)


def _marked_input(offer: HttpOffer) -> dict[str, Any]:
    schema: dict[str, Any] = msgspec.json.decode(offer.input_schema)
    for name, field in schema.get("properties", {}).items():
        if name in offer.marks:
            field["x-majordomus-marks"] = offer.marks[name]
    return schema


def _elsewhere(*_: object) -> NoReturn:
    raise TypeError("this capability's handler is on its server; call it through the registry")


def _items_elsewhere(*_: object) -> Iterator[Any]:
    yield _elsewhere()

"""One digest that changes whenever an id, a schema or an exposure does."""

import hashlib

import msgspec

from .service import Service


def fingerprint(service: Service) -> str:
    contract = {
        capability.id: [
            capability.kind,
            capability.stability,
            capability.input.schema(),
            capability.output.schema(),
            {name: each.address for name, each in service.exposures[capability.id].items()},
        ]
        for capability in service.capabilities.values()
    }
    encoded = msgspec.json.encode([service.blueprint.name, contract], order="sorted")
    return hashlib.sha256(encoded).hexdigest()

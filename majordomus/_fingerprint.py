"""One digest that changes whenever an id, a schema or an exposure does."""

import hashlib

import msgspec

from ._service import Service
from ._types.schemas import input_schema, output_schema


def fingerprint(service: Service) -> str:
    contract = {
        capability.id: [
            capability.kind,
            capability.stability,
            input_schema(capability.input_shape),
            output_schema(capability.output_shape),
            {name: each.address for name, each in service.exposures[capability.id].items()},
        ]
        for capability in service.capabilities.values()
    }
    encoded = msgspec.json.encode([service.blueprint.name, contract], order="sorted")
    return hashlib.sha256(encoded).hexdigest()

"""The direct call. `Registry.call` is its server side; this is its client."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import msgspec

from majordomus import Capability, Client, Exposure, Registry, Transport
from majordomus._execution.invocation import Invocation
from majordomus._registry import executor_of
from majordomus._transport import DIRECT
from majordomus._types.inputs import to_json


class DirectClient(Client):
    def __init__(self, registry: Registry) -> None:
        self._executor = executor_of(registry)

    def call(self, capability_id: str, input: Mapping[str, Any]) -> Any:
        reply = self._executor.run(Invocation(capability_id, to_json(input), DIRECT))
        return msgspec.json.decode(reply.body)


class DirectTransport(Transport):
    def expose(self, capability: Capability[Any, Any], value: Any, registry_name: str) -> Exposure:
        return Exposure(capability.id)

    def connect(self, registry: Registry) -> AbstractContextManager[Client]:
        return nullcontext(DirectClient(registry))


transport = DirectTransport()

"""The command line, on click. This file only reads declarations."""

from contextlib import AbstractContextManager
from typing import Any

from majordomus import Capability, Client, Exposure, Registry, Transport

from .naming import expose


class CliTransport(Transport):
    def expose(self, capability: Capability[Any, Any], value: Any, registry_name: str) -> Exposure:
        return expose(capability, value)

    def connect(self, registry: Registry) -> AbstractContextManager[Client]:
        from .client import connect

        return connect(registry)


transport = CliTransport()

"""The command line, on click. This file only reads declarations."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from majordomus import Capability, Client, Exposure, Registry, Transport

from .naming import expose, field_faults


class CliTransport(Transport):
    def expose(self, capability: Capability[Any, Any], value: Any, registry_name: str) -> Exposure:
        return expose(capability, value)

    def type_faults(self, capability: Capability[Any, Any], exposure: Exposure) -> Iterable[str]:
        return field_faults(capability)

    def connect(self, registry: Registry) -> AbstractContextManager[Client]:
        from .client import connect

        return connect(registry)


transport = CliTransport()

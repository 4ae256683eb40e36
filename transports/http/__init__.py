"""HTTP, on litestar. This file only reads declarations; the server loads on first use."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import msgspec

from majordomus import Capability, Client, Exposure, Registry, RegistryError, Transport
from majordomus._registry import service_of

from ..gateway import GatewaySettings
from .routes import Route, expose, field_faults


class HttpSettings(msgspec.Struct, frozen=True):
    allowed_hosts: tuple[str, ...] = ()
    access_log: bool = True
    shutdown_seconds: int = 60


class HttpTransport(Transport):
    settings: ClassVar = {"http": HttpSettings, "gateway": GatewaySettings}

    def expose(self, capability: Capability[Any, Any], value: Any, registry_name: str) -> Exposure:
        return expose(capability, value)

    def type_faults(self, capability: Capability[Any, Any], exposure: Exposure) -> Iterable[str]:
        return field_faults(capability, Route.of(exposure))

    def serving_faults(self, registry: Registry) -> Iterable[str]:
        settings = service_of(registry).settings["gateway"]
        if settings.upstream:
            from ..gateway.requests import Passage

            try:
                Passage(registry, settings)
            except RegistryError as error:
                return error.faults
        return ()

    def connect(self, registry: Registry) -> AbstractContextManager[Client]:
        from .client import connect

        return connect(registry)

    def asgi(self, registry: Registry) -> Any:
        from .app import App

        return App(registry)


transport = HttpTransport()

"""HTTP. This file only reads declarations; the server loads on first use."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from majordomus import Capability, Client, Exposure, Registry, Transport

from ..web.parts import setting_faults
from ..web.settings import GatewaySettings, HttpSettings
from .routes import Route, expose, field_faults


class HttpTransport(Transport):
    settings: ClassVar = {"http": HttpSettings, "gateway": GatewaySettings}
    networked = True

    def expose(self, capability: Capability[Any, Any], value: Any, registry_name: str) -> Exposure:
        return expose(capability, value)

    def type_faults(self, capability: Capability[Any, Any], exposure: Exposure) -> Iterable[str]:
        return field_faults(capability, Route.of(exposure))

    def serving_faults(self, registry: Registry) -> Iterable[str]:
        return setting_faults(registry)

    def connect(self, registry: Registry) -> AbstractContextManager[Client]:
        from .client import connect

        return connect(registry)

    def asgi(self, registry: Registry) -> Any:
        from ..web.host import WebHost

        return WebHost(registry)


transport = HttpTransport()

"""MCP, on the official SDK. This file only reads declarations; the SDK loads on first use."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Annotated, Any, ClassVar

import msgspec

from majordomus import Capability, Client, Exposure, Registry, RegistryError, Transport
from majordomus.extend import Kind

_RESOURCE = "resource "
# The specification allows more, but this is what the providers of models accept.
_TOOL_NAME = "[A-Za-z0-9_-]{1,64}"


class McpSettings(msgspec.Struct, frozen=True):
    # Unset is not the same as 20,000: only under the default may a whole field go through uncut.
    result_budget: Annotated[int, msgspec.Meta(ge=0)] | None = None


class McpTransport(Transport):
    settings: ClassVar = {"mcp": McpSettings}
    networked = True
    keywords = ("resource",)

    def expose(self, capability: Capability[Any, Any], value: Any, registry_name: str) -> Exposure:
        conventional = f"{registry_name}_{capability.module.id}_{capability.name}"
        name = conventional if value is True else value
        if not isinstance(name, str) or not re.fullmatch(_TOOL_NAME, name):
            raise RegistryError(["a tool's name is 1 to 64 letters, digits, - and _; set one"])
        uri = _resource_uri(capability, registry_name)
        if uri is None:
            return Exposure(name)
        return Exposure(name, claims=(name, uri), bindings={_RESOURCE + uri: ""})

    def type_faults(self, capability: Capability[Any, Any], exposure: Exposure) -> Iterator[str]:
        if any(
            each.kind not in (Kind.RECORD, Kind.MAP) for each in capability.output_shape.members
        ):
            yield "a tool's result is an object; wrap the output in a Struct"
        needs_input = any(field.required for field in capability.input_shape.fields.values())
        if resource_of(exposure) and (capability.kind != "query" or needs_input):
            yield "only a query that needs no input can be a resource; remove resource="

    def connect(self, registry: Registry) -> AbstractContextManager[Client]:
        from .client import connect

        return connect(registry)


def resource_of(exposure: Exposure) -> str | None:
    return next((name.removeprefix(_RESOURCE) for name in exposure.bindings), None)


def _resource_uri(capability: Capability[Any, Any], name: str) -> str | None:
    value = capability.options.get("resource")
    if not value:
        return None
    if value is True:
        return f"{name.lower().replace('_', '-')}://{capability.module.id}/{capability.name}"
    if not isinstance(value, str) or not re.fullmatch(r"[a-z][a-z0-9+.-]*://\S+", value):
        raise RegistryError(['resource= takes True, or a URI such as "notes://all"'])
    return value


transport = McpTransport()

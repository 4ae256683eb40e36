"""MCP, on the official SDK. This file only reads declarations; the SDK loads on first use."""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Annotated, Any, ClassVar

import msgspec

from majordomus import Capability, Client, Exposure, Registry, RegistryError, Tool, Transport

# The specification allows more, but this is what the providers of models accept.
_TOOL_NAME = "[A-Za-z0-9_-]{1,64}"


class McpSettings(msgspec.Struct, frozen=True):
    # Unset is not the same as 20,000: only under the default may a whole field go through uncut.
    result_budget: Annotated[int, msgspec.Meta(ge=0)] | None = None
    instructions: str | None = None
    tools: tuple[str, ...] | None = None


class McpExposure(Exposure, frozen=True):
    tool: Tool = Tool()
    resource: str | None = None


class McpTransport(Transport):
    settings: ClassVar = {"mcp": McpSettings}
    networked = True
    keywords = ("resource",)

    def expose(self, capability: Capability[Any, Any], value: Any, registry_name: str) -> Exposure:
        conventional = f"{registry_name}_{capability.module.id}_{capability.name}"
        tool = value if isinstance(value, Tool) else Tool(None if value is True else value)
        name = conventional if tool.name is None else tool.name
        if not isinstance(name, str) or not re.fullmatch(_TOOL_NAME, name):
            raise RegistryError(["a tool's name is 1 to 64 letters, digits, - and _; set one"])
        hints = (tool.destructive, tool.idempotent, tool.open_world)
        if not isinstance(tool.title, str | None) or {*map(type, hints)} - {bool, type(None)}:
            raise RegistryError(["a tool's title is a string, and each hint is True or False"])
        uri = _resource_uri(capability, registry_name)
        if uri is None:
            return McpExposure(name, tool=tool)
        bindings = {f"resource {uri}": ""}
        return McpExposure(name, claims=(name, uri), bindings=bindings, tool=tool, resource=uri)

    def type_faults(self, capability: Capability[Any, Any], exposure: Exposure) -> Iterator[str]:
        needs_input = any(field.required for field in capability.input_shape.fields.values())
        if capability.options.get("resource") and (capability.kind != "query" or needs_input):
            yield "only a query that needs no input can be a resource; remove resource="

    def serving_faults(self, registry: Registry) -> Iterable[str]:
        from .listing import listing_faults

        return listing_faults(registry)

    def connect(self, registry: Registry) -> AbstractContextManager[Client]:
        from .client import connect

        return connect(registry)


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

"""A registry's tools, prompts and resources, by the names that a client uses."""

from typing import Any

from mcp.shared.uri_template import UriTemplate

from majordomus import Caller, Registry

from .exposures import McpExposure, variables_of
from .listing import is_listed
from .search import ToolSearch
from .tools import ServedTool

Served = dict[str, ServedTool]


class Offers:
    """`listed` are those of the tools that the list shows."""

    def __init__(self, registry: Registry, *, over_http: bool) -> None:
        self.tools: Served = {}
        self.listed: Served = {}
        self.prompts: Served = {}
        self.resources: Served = {}
        self.templates: Served = {}
        settings = registry.runtime.settings["mcp"]
        self.search = ToolSearch(registry) if settings.search else None
        for capability in registry.capabilities.values():
            exposure = registry.exposures(capability).get("mcp")
            if not isinstance(exposure, McpExposure):
                continue
            served = ServedTool(capability, exposure, over_http=over_http)
            if exposure.tool is not None:
                self.tools[exposure.address] = served
                if is_listed(capability.id, settings.tools):
                    self.listed[exposure.address] = served
            if exposure.prompt:
                self.prompts[exposure.prompt] = served
            if uri := exposure.resource:
                (self.templates if variables_of(uri) else self.resources)[uri] = served
        self._parsed = [UriTemplate.parse(each) for each in sorted(self.templates, key=_breadth)]

    def entries(self, caller: Caller) -> list[dict[str, Any]]:
        """The list of tools."""
        if self.search is None:
            return [each.entry for each in visible(self.listed, caller).values()]
        always = [self.tools[name].entry for name in self.search.always_listed]
        return self.search.entries(always, caller)

    def resource_at(self, uri: str) -> tuple[ServedTool | None, dict[str, str]]:
        """With the values of its template's variables."""
        if uri in self.resources:
            return self.resources[uri], {}
        for template in self._parsed:
            if (values := template.match(uri)) is not None:
                return self.templates[str(template)], {k: str(v) for k, v in values.items()}
        return None, {}


def visible(served: Served, caller: Caller) -> Served:
    return {
        name: each
        for name, each in served.items()
        if each.capability.runs and caller.may_use(each.capability)
    }


def _breadth(template: str) -> tuple[bool, int]:
    """So that `files://{id}/size` is tried before `files://{+path}`, in any order of declaring."""
    fixed = [part.rpartition("}")[2] for part in template.split("{")]
    return "{+" in template, -len("".join(fixed))

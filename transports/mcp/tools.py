"""A capability as a tool: its entry in the list, and the arguments that it is called with."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from majordomus import Capability, Tool
from majordomus.extend import Mark

from ..files import gives_file
from .arguments import unquoted
from .exposures import McpExposure, is_content, item_or_self
from .schemas import input_schema, is_wrapped, output_schema


class ServedTool:
    """A prompt or a resource is called through one too.

    Over HTTP, a field that only its header may fill is no argument.
    """

    def __init__(
        self, capability: Capability[Any, Any], exposure: McpExposure, *, over_http: bool
    ) -> None:
        self.capability = capability
        self._exposure = exposure
        self._over_http = over_http

    @cached_property
    def is_wrapped(self) -> bool:
        return is_wrapped(self.capability.output_shape)

    @cached_property
    def gives_blocks(self) -> bool:
        """Whether its result may be a file or `Content`, rather than JSON."""
        members = self.capability.output_shape.members
        return gives_file(self.capability) or any(is_content(item_or_self(m)) for m in members)

    @property
    def needs_task(self) -> bool:
        return bool(self._exposure.tool and self._exposure.tool.task)

    @property
    def description(self) -> str:
        text = self.capability.description or self.capability.id
        return f"Deprecated. {text}" if self.capability.deprecated else text

    @cached_property
    def entry(self) -> dict[str, Any]:
        capability, tool = self.capability, self._exposure.tool or Tool()
        reads = capability.kind == "query"
        hints = {
            "readOnlyHint": reads,
            "idempotentHint": reads if tool.idempotent is None else tool.idempotent,
            "destructiveHint": not reads if tool.destructive is None else tool.destructive,
            "openWorldHint": tool.open_world,
        }
        entry = {
            "name": self._exposure.address,
            "title": tool.title or capability.id,
            "description": self.description,
            "inputSchema": input_schema(capability.input, hidden=self.from_headers),
            "annotations": {name: hint for name, hint in hints.items() if hint is not None},
        }
        # The task of a tool that starts a job ends with that job's result.
        if not self.gives_blocks and (capability.is_job or not self.needs_task):
            entry["outputSchema"] = output_schema(capability.output)
        return entry

    def input_of(
        self, arguments: dict[str, Any], headers: Mapping[str, str], levels: int
    ) -> dict[str, Any]:
        """Strings are read as JSON down to `levels`; 0 is strict."""
        shape = self.capability.input_shape
        value: dict[str, Any] = unquoted(shape, arguments, levels)
        for name, header in self.from_headers.items():
            value.pop(name, None)
            if sent := [text for key, text in headers.items() if key.lower() == header]:
                value[name] = shape.fields[name].from_texts([", ".join(sent)])
        return value

    @cached_property
    def from_headers(self) -> dict[str, str]:
        return {
            name: field.shape.marks[Mark.HEADER]
            for name, field in self.capability.input_shape.fields.items()
            if self._over_http and Mark.HEADER_ONLY in field.shape.marks
        }

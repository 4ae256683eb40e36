"""A registry as an MCP server: its tools and resources, for whoever is calling."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, NamedTuple

import msgspec
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from majordomus import Caller, CapabilityError, File, InvalidInput, NotFound, Registry, __version__
from majordomus.extend import Budget, Invocation, Kind, Reply, error_to_json, unknown

from ..web import JSON, TRACE_HEADERS
from . import McpExposure
from .arguments import STRICT
from .listing import is_listed
from .progress import Report, reporting
from .results import (
    PLAIN_TEXT,
    file_contents,
    file_result,
    resource_contents,
    text_block,
    tool_result,
)
from .tools import ServedTool

DEFAULT_RESULT_BUDGET = 20_000

# Up to 2025-11-25. Later revisions say INVALID_PARAMS.
_RESOURCE_NOT_FOUND = -32002
# What a caller sees depends on its token, so no cache may keep it for another.
_NOT_CACHED: dict[str, Any] = {"ttlMs": 0, "cacheScope": "private"}

Served = dict[str, ServedTool]


class CallOrigin(NamedTuple):
    """Who calls, under which HTTP headers and `_meta`, and where progress goes if asked for."""

    caller: Caller
    headers: Mapping[str, str] = {}
    meta: Mapping[str, Any] = {}
    report: Report | None = None


class McpServer:
    """Results are plain dicts, which the SDK checks against the revision that is spoken."""

    def __init__(
        self, registry: Registry, origin_of: Callable[[Any], CallOrigin], *, over_http: bool = False
    ) -> None:
        self.under_way = 0
        self._registry = registry
        self._origin_of = origin_of
        self._levels = registry.runtime.settings["limits"].json_depth
        settings = registry.runtime.settings["mcp"]
        budget = settings.result_budget
        tokens = DEFAULT_RESULT_BUDGET if budget is None else budget
        name = "the setting mcp.result_budget"
        self._budget = Budget(tokens, lenient=budget is None, name=name) if tokens else None
        self._tools: Served = {}
        self._listed: Served = {}
        self._resources: Served = {}
        for capability in registry.capabilities.values():
            exposure = registry.exposures(capability).get("mcp")
            if isinstance(exposure, McpExposure):
                tool = ServedTool(capability, exposure, over_http=over_http)
                self._tools[exposure.address] = tool
                if is_listed(capability.id, settings.tools):
                    self._listed[exposure.address] = tool
                if exposure.resource:
                    self._resources[exposure.resource] = tool
        handlers: dict[str, Any] = {
            "on_list_tools": self._list_tools,
            "on_call_tool": self._call,
            "on_list_resource_templates": self._list_templates,
            "on_read_resource": self._read,
        }
        if self._resources:  # with this handler, the SDK announces resources
            handlers["on_list_resources"] = self._list_resources
        self.sdk: Server[Any] = Server(
            registry.name,
            version=registry.version or __version__,
            description=registry.description or None,
            instructions=settings.instructions,
            # Without this hook, the SDK lists all tools for each call, to look for bound headers.
            get_tool_input_schema=lambda _: None,
            **handlers,
        )
        self.sdk.middleware.clear()  # a tracing span for each message; the pipeline has metrics

    async def call_tool(self, origin: CallOrigin, name: str, arguments: Any) -> dict[str, Any]:
        """A result's `structuredContent` is still JSON. Raises `MCPError` for an unknown tool."""
        if (tool := self._tools.get(name)) is None:
            known = _visible(self._listed, origin.caller)
            raise _protocol_error(INVALID_PARAMS, NotFound(unknown("tool", name, known)))
        try:
            reply = await self._run(origin, tool, arguments or {})
        except CapabilityError as error:
            text = msgspec.json.encode(error_to_json(error)).decode()
            return {"content": [text_block(text)], "isError": True}
        if tool.gives_file and isinstance(reply.value, File):
            return await asyncio.to_thread(file_result, reply.value)
        return tool_result(reply, wrapped=tool.is_wrapped)

    async def _call(self, context: Any, params: Any) -> dict[str, Any]:
        result = await self.call_tool(self._origin(context), params.name, params.arguments)
        if "structuredContent" in result:  # the SDK takes only values
            result["structuredContent"] = msgspec.json.decode(result["structuredContent"])
        return _complete(**result)

    async def _list_tools(self, context: Any, params: Any) -> dict[str, Any]:
        tools = _visible(self._listed, self._origin_of(context).caller)
        return _only_page(params, tools=[each.entry for each in tools.values()])

    async def _list_resources(self, context: Any, params: Any) -> dict[str, Any]:
        visible = _visible(self._resources, self._origin_of(context).caller)
        return _only_page(params, resources=[_resource(*each) for each in visible.items()])

    async def _list_templates(self, _: Any, params: Any) -> dict[str, Any]:
        return _only_page(params, resourceTemplates=[])

    async def _read(self, context: Any, params: Any) -> dict[str, Any]:
        uri, origin = str(params.uri), self._origin(context)
        try:
            if (tool := self._resources.get(uri)) is None:
                raise NotFound(unknown("resource", uri, _visible(self._resources, origin.caller)))
            reply = await self._run(origin, tool, {})
        except NotFound as error:
            is_older = context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS
            code = _RESOURCE_NOT_FOUND if is_older else INVALID_PARAMS
            raise _protocol_error(code, error, uri=uri) from None
        except CapabilityError as error:
            raise _protocol_error(INTERNAL_ERROR, error) from None
        if tool.gives_file and isinstance(reply.value, File):
            contents = [await asyncio.to_thread(file_contents, uri, reply.value)]
        else:
            contents = resource_contents(uri, reply)
        meta = {} if reply.meta is None else {"_meta": {"budget": reply.meta}}
        return _complete(contents=contents, **meta, **_NOT_CACHED)

    def _origin(self, context: Any) -> CallOrigin:
        caller, headers, _, _ = self._origin_of(context)
        meta = context.meta or {}
        report = None if meta.get("progress_token") is None else context.session.report_progress
        return CallOrigin(caller, headers, meta, report)

    async def _run(self, origin: CallOrigin, tool: ServedTool, arguments: Any) -> Reply:
        caller, headers, meta, report = origin
        levels = 0 if meta.get(STRICT) is True else self._levels
        self.under_way += 1
        try:
            async with reporting(report) if report else nullcontext() as events:
                invocation = Invocation(
                    tool.capability.id,
                    lambda: tool.input_of(arguments, headers, levels),
                    "mcp",
                    caller,
                    trace=_trace_in(meta) or _trace_in(headers),
                    budget=self._budget,
                    events=events,
                )
                return await self._registry.ainvoke(invocation)
        finally:
            self.under_way -= 1


def _trace_in(members: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: members[name]
        for name in TRACE_HEADERS
        if name in members and isinstance(members[name], str)
    }


def _complete(**members: Any) -> dict[str, Any]:
    return {"resultType": "complete", **members}


def _only_page(params: Any, **members: Any) -> dict[str, Any]:
    if params is not None and params.cursor:
        error = InvalidInput("unknown cursor: the list has one page", remedy="send no cursor")
        raise _protocol_error(INVALID_PARAMS, error)
    return _complete(**members, **_NOT_CACHED)


def _protocol_error(code: int, error: CapabilityError, **more: str) -> MCPError:
    members = error_to_json(error)
    return MCPError(code=code, message=members["detail"], data=members | more)


def _visible(served: Served, caller: Caller) -> Served:
    return {
        name: each
        for name, each in served.items()
        if each.capability.runs and caller.may_use(each.capability)
    }


def _resource(uri: str, tool: ServedTool) -> dict[str, str]:
    capability = tool.capability
    entry = {"uri": uri, "name": capability.id, "description": capability.description}
    if not tool.gives_file:
        entry["mimeType"] = PLAIN_TEXT if capability.output_shape.kind is Kind.TEXT else JSON
    return entry

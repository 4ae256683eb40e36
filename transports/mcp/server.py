"""A registry as an MCP server: its methods, and the tools."""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec
from mcp.server.lowlevel import Server

from majordomus import CapabilityError, NotFound, Registry, __version__
from majordomus.extend import Reply, unknown

from .calls import CallOrigin, Calls
from .completion import Completions
from .offers import Offers, visible
from .prompts import Prompts
from .protocol import complete, only_page, protocol_error
from .resources import Resources
from .results import error_result, tool_result
from .tasks import Tasks


class McpServer:
    """Results are plain dicts, which the SDK checks against the revision that is spoken."""

    def __init__(
        self, registry: Registry, identify: Callable[[Any], CallOrigin], *, over_http: bool = False
    ) -> None:
        self.offers = offers = Offers(registry, over_http=over_http)
        self.calls = calls = Calls(registry, identify)
        prompts, resources = Prompts(offers, calls), Resources(offers, calls)
        handlers: dict[str, Any] = {
            "on_list_tools": self._list_tools,
            "on_call_tool": self._call,
            "on_list_resource_templates": resources.list_templates,
            "on_read_resource": resources.read,
        }
        # The SDK announces a feature if it has its handler.
        if offers.resources or offers.templates:
            handlers["on_list_resources"] = resources.list_fixed
        if offers.prompts:
            handlers |= {"on_list_prompts": prompts.list, "on_get_prompt": prompts.get}
        if offers.prompts or offers.templates:
            handlers["on_completion"] = Completions(offers, calls).complete
        self.sdk: Server[Any] = Server(
            registry.name,
            version=registry.version or __version__,
            description=registry.description or None,
            instructions=registry.runtime.settings["mcp"].instructions,
            # Without this hook, the SDK lists all tools for each call, to look for bound headers.
            get_tool_input_schema=lambda _: None,
            **handlers,
        )
        self.sdk.middleware.clear()  # a tracing span for each message; the pipeline has metrics
        self._tasks = Tasks(calls)
        if registry.runtime.has_jobs:
            self._tasks.add_to(self.sdk)

    async def call_tool(self, origin: CallOrigin, name: str, arguments: Any) -> dict[str, Any]:
        """A result's `structuredContent` is still JSON. Raises `MCPError` for an unknown tool."""
        if search := self.offers.search:
            try:
                name, arguments, caller = search.resolve(name, arguments, origin.caller)
            except CapabilityError as error:
                return error_result(error)
            origin = origin._replace(caller=caller)
        if (tool := self.offers.tools.get(name)) is None:
            known = search.names if search else visible(self.offers.listed, origin.caller)
            raise protocol_error(NotFound(unknown("tool", name, known)))
        is_task = self._tasks.is_task(origin, tool)
        try:
            detach = is_task and tool.capability.is_job
            reply = await self.calls.run(origin, tool, arguments or {}, detach=detach)
        except CapabilityError as error:
            return error_result(error)
        if not isinstance(reply, Reply):
            return reply
        if is_task:
            return self._tasks.created(reply.value)
        if tool.gives_blocks:  # a file may have to be read
            return await asyncio.to_thread(tool_result, tool, reply)
        return tool_result(tool, reply)

    async def _call(self, context: Any, params: Any) -> dict[str, Any]:
        origin = self.calls.origin(context, params)
        result = await self.call_tool(origin, params.name, params.arguments)
        if "structuredContent" in result:  # the SDK takes only values
            result["structuredContent"] = msgspec.json.decode(result["structuredContent"])
        return complete(**result)

    async def _list_tools(self, context: Any, params: Any) -> dict[str, Any]:
        return only_page(params, tools=self.offers.entries(self.calls.origin(context).caller))

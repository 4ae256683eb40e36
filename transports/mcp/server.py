"""A registry as an MCP server: its tools and resources, for whoever is calling."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import msgspec
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS

from majordomus import Caller, Capability, CapabilityError, NotFound, Registry, __version__
from majordomus.extend import Budget, Invocation, Progress, Reply, error_to_json, unknown

from ..web import JSON, TRACE_HEADERS
from . import resource_of

DEFAULT_RESULT_BUDGET = 20_000

_PROGRESS_SECONDS = 0.05

Listed = dict[str, Capability[Any, Any]]
Report = Callable[[float, float | None, str | None], Awaitable[None]]


class CallOrigin(NamedTuple):
    """Who calls, in which trace, and where progress goes if it was asked for."""

    caller: Caller
    trace: dict[str, str]
    report: Report | None = None


class McpServer:
    """Results are plain dicts, which the SDK checks against the revision that is spoken."""

    def __init__(self, registry: Registry, origin_of: Callable[[Any], CallOrigin]) -> None:
        self.under_way = 0
        self._registry = registry
        self._origin_of = origin_of
        budget = registry.runtime.settings["mcp"].result_budget
        tokens = DEFAULT_RESULT_BUDGET if budget is None else budget
        name = "the setting mcp.result_budget"
        self._budget = Budget(tokens, lenient=budget is None, name=name) if tokens else None
        self._tools: Listed = {}
        self._resources: Listed = {}
        for capability in registry.capabilities.values():
            if exposure := registry.exposures(capability).get("mcp"):
                self._tools[exposure.address] = capability
                if uri := resource_of(exposure):
                    self._resources[uri] = capability
        self._described = cache(lambda name: _tool(name, self._tools[name]))
        handlers: dict[str, Any] = {"on_list_tools": self._list, "on_call_tool": self._call}
        if self._resources:
            handlers |= {"on_list_resources": self._list_resources, "on_read_resource": self._read}
        # No tool binds a header. Without this hook, the SDK lists all tools for each call to see.
        self.sdk: Server[Any] = Server(
            registry.name, version=__version__, get_tool_input_schema=lambda _: None, **handlers
        )
        self.sdk.middleware.clear()  # a tracing span for each message; the pipeline has metrics

    async def _list(self, context: Any, _: Any) -> dict[str, Any]:
        names = _visible(self._tools, self._origin_of(context).caller)
        return _complete(tools=[self._described(name) for name in names], **_NOT_CACHED)

    async def call_tool(self, origin: CallOrigin, name: str, input: Any) -> dict[str, Any]:
        """A result's `structuredContent` is still JSON, as the pipeline encoded it."""
        try:
            reply = await self._run(origin, "tool", self._tools, name, input)
        except CapabilityError as error:
            text = msgspec.json.encode(error_to_json(error)).decode()
            return {"content": [_text(text)], "isError": True}
        content = [_text(reply.body.decode())]
        result = {
            "content": content,
            "structuredContent": msgspec.Raw(reply.body),
            "isError": False,
        }
        if reply.meta is not None:
            content.append(_text(reply.notice))
            result["_meta"] = {"budget": reply.meta}
        return result

    async def _call(self, context: Any, params: Any) -> dict[str, Any]:
        result = await self.call_tool(self._origin(context), params.name, params.arguments)
        if "structuredContent" in result:  # the SDK takes only values
            result["structuredContent"] = msgspec.json.decode(result["structuredContent"])
        return _complete(**result)

    async def _list_resources(self, context: Any, _: Any) -> dict[str, Any]:
        resources = [
            {"uri": uri, "name": each.id, "description": each.description, "mimeType": JSON}
            for uri, each in _visible(self._resources, self._origin_of(context).caller).items()
        ]
        return _complete(resources=resources, **_NOT_CACHED)

    async def _read(self, context: Any, params: Any) -> dict[str, Any]:
        uri = str(params.uri)
        try:
            reply = await self._run(self._origin(context), "resource", self._resources, uri, None)
        except CapabilityError as error:
            code = INVALID_PARAMS if isinstance(error, NotFound) else INTERNAL_ERROR
            raise MCPError(code=code, message=error.detail, data=error_to_json(error)) from None
        contents = [{"uri": uri, "mimeType": JSON, "text": reply.body.decode()}]
        if reply.meta is None:
            return _complete(contents=contents, **_NOT_CACHED)
        contents.append({"uri": uri, "mimeType": "text/plain", "text": reply.notice})
        return _complete(contents=contents, _meta={"budget": reply.meta}, **_NOT_CACHED)

    def _origin(self, context: Any) -> CallOrigin:
        caller, trace, _ = self._origin_of(context)
        meta = context.meta or {}
        report = None if meta.get("progress_token") is None else context.session.report_progress
        return CallOrigin(caller, trace_in(meta) or trace, report)

    async def _run(
        self, origin: CallOrigin, kind: str, listed: Listed, name: str, input: Any
    ) -> Reply:
        caller, trace, report = origin
        if name not in listed:
            raise NotFound(unknown(kind, name, _visible(listed, caller)))
        self.under_way += 1
        try:
            async with _progress(report) if report else nullcontext() as events:
                invocation = Invocation(
                    listed[name].id,
                    input or {},
                    "mcp",
                    caller,
                    trace=trace,
                    budget=self._budget,
                    events=events,
                )
                return await self._registry.ainvoke(invocation)
        finally:
            self.under_way -= 1


# What a caller sees depends on its token, so no cache may keep it for another.
_NOT_CACHED: dict[str, Any] = {"ttlMs": 0, "cacheScope": "private"}


def trace_in(meta: Mapping[str, Any]) -> dict[str, str]:
    return {name: meta[name] for name in TRACE_HEADERS if isinstance(meta.get(name), str)}


def _complete(**members: Any) -> dict[str, Any]:
    return {"resultType": "complete", **members}


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _visible(listed: Listed, caller: Caller) -> Listed:
    return {name: each for name, each in listed.items() if each.runs and caller.may_use(each)}


def _tool(name: str, capability: Capability[Any, Any]) -> dict[str, Any]:
    reads = capability.kind == "query"
    return {
        "name": name,
        "title": capability.id,
        "description": capability.description or capability.id,
        "inputSchema": capability.input.schema(type_lists=False),
        "outputSchema": {**capability.output.schema(type_lists=False), "type": "object"},
        "annotations": {
            "readOnlyHint": reads,
            "idempotentHint": reads,
            "destructiveHint": not reads,
        },
    }


@asynccontextmanager
async def _progress(report: Report) -> AsyncIterator[Callable[[object], None]]:
    """Sends the latest report at intervals, and the last one before the result."""
    latest: list[Progress] = []
    sent = float("-inf")

    def listen(event: object) -> None:
        if isinstance(event, Progress):
            latest[:] = [event]

    async def send() -> None:
        nonlocal sent
        for event in latest[:]:
            if event.done > sent:  # the protocol wants each to be larger than the one before
                sent = event.done
                await report(event.done, event.total, event.message)

    async def keep_sending() -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            await send()

    sender = asyncio.create_task(keep_sending())
    try:
        yield listen
    finally:
        sender.cancel()
    await send()

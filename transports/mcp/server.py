"""A registry as an MCP server: its tools and resources, for whoever is calling."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import cache
from typing import Any

import msgspec
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS

from majordomus import Caller, Capability, CapabilityError, NotFound, Registry
from majordomus._call import ProgressListener
from majordomus._errors import error_to_json, unknown
from majordomus._execution.invocation import Invocation, Reply
from majordomus._registry import executor_of, service_of
from majordomus._types.schemas import input_schema, output_schema
from majordomus._version import VERSION

from . import resource_of

DEFAULT_RESULT_BUDGET = 20_000

_JSON = "application/json"
_PROGRESS_SECONDS = 0.05

Listed = dict[str, Capability[Any, Any]]


class McpServer:
    """Results are plain dicts, which the SDK checks against the revision that is spoken."""

    def __init__(self, registry: Registry, caller_of: Callable[[Any], Caller]) -> None:
        self.under_way = 0
        self._executor = executor_of(registry)
        self._caller_of = caller_of
        budget = service_of(registry).settings["mcp"].result_budget
        self._budget = DEFAULT_RESULT_BUDGET if budget is None else budget
        self._lenient = budget is None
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
            registry.name, version=VERSION, get_tool_input_schema=lambda _: None, **handlers
        )
        self.sdk.middleware.clear()  # a tracing span for each message; the executor has metrics

    async def _list(self, context: Any, _: Any) -> dict[str, Any]:
        names = _visible(self._tools, self._caller_of(context))
        return _complete(tools=[self._described(name) for name in names], **_NOT_CACHED)

    async def _call(self, context: Any, params: Any) -> dict[str, Any]:
        try:
            reply = await self._run(context, "tool", self._tools, params.name, params.arguments)
        except CapabilityError as error:
            text = msgspec.json.encode(error_to_json(error)).decode()
            return _complete(content=[_text(text)], isError=True)
        result = _complete(
            content=[_text(reply.body.decode())],
            structuredContent=msgspec.json.decode(reply.body),
            isError=False,
        )
        if reply.meta is not None:
            result["content"].append(_text(reply.notice))
            result["_meta"] = {"budget": reply.meta}
        return result

    async def _list_resources(self, context: Any, _: Any) -> dict[str, Any]:
        resources = [
            {"uri": uri, "name": each.id, "description": each.description, "mimeType": _JSON}
            for uri, each in _visible(self._resources, self._caller_of(context)).items()
        ]
        return _complete(resources=resources, **_NOT_CACHED)

    async def _read(self, context: Any, params: Any) -> dict[str, Any]:
        uri = str(params.uri)
        try:
            reply = await self._run(context, "resource", self._resources, uri, None)
        except CapabilityError as error:
            code = INVALID_PARAMS if isinstance(error, NotFound) else INTERNAL_ERROR
            raise MCPError(code=code, message=error.detail, data=error_to_json(error)) from None
        contents = [{"uri": uri, "mimeType": _JSON, "text": reply.body.decode()}]
        if reply.meta is None:
            return _complete(contents=contents, **_NOT_CACHED)
        contents.append({"uri": uri, "mimeType": "text/plain", "text": reply.notice})
        return _complete(contents=contents, _meta={"budget": reply.meta}, **_NOT_CACHED)

    async def _run(self, context: Any, kind: str, listed: Listed, name: str, input: Any) -> Reply:
        caller = self._caller_of(context)
        if name not in listed:
            raise NotFound(unknown(kind, name, _visible(listed, caller)))
        wants_progress = context.meta and context.meta.get("progress_token") is not None
        self.under_way += 1
        try:
            async with _progress(context) if wants_progress else nullcontext() as listener:
                budget = self._budget, self._lenient
                invocation = Invocation(
                    listed[name].id, input or {}, "mcp", caller, listener, *budget
                )
                return await self._executor.arun(invocation)
        finally:
            self.under_way -= 1


# What a caller sees depends on its token, so no cache may keep it for another.
_NOT_CACHED: dict[str, Any] = {"ttlMs": 0, "cacheScope": "private"}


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
        "inputSchema": input_schema(capability.input_shape, type_lists=False),
        "outputSchema": {
            **output_schema(capability.output_shape, type_lists=False),
            "type": "object",
        },
        "annotations": {
            "readOnlyHint": reads,
            "idempotentHint": reads,
            "destructiveHint": not reads,
        },
    }


@asynccontextmanager
async def _progress(context: Any) -> AsyncIterator[ProgressListener]:
    """Sends the latest report at intervals, and the last one before the result."""
    latest: list[tuple[float, float | None, str | None]] = []
    sent = float("-inf")

    def listen(done: float, total: float | None, message: str | None) -> None:
        latest[:] = [(done, total, message)]

    async def send() -> None:
        nonlocal sent
        for report in latest[:]:
            if report[0] > sent:  # the protocol wants each to be larger than the one before
                sent = report[0]
                await context.session.report_progress(*report)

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

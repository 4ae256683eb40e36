"""MCP at `/mcp`: stateless streamable HTTP, so that any replica can take any request."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import Any

from majordomus import Caller, Registry
from majordomus._execution.lifespans import AsyncLifespan
from majordomus._registry import executor_of

from ..http.exchange import Endpoint, Exchange, Message

_CALLER = "majordomus.caller"


def mcp_endpoint(registry: Registry, closing: AsyncExitStack) -> Endpoint:
    """The SDK starts on the first request: it takes a second to import, and an app that mounts
    ours may not run our lifespan."""
    managers = AsyncLifespan(lambda: _managers(registry))
    closing.push_async_callback(managers.close)

    async def handle(exchange: Exchange) -> None:
        plain, streaming = managers.state if managers.is_open else await managers.open()
        pending: list[Message] = [{"type": "http.request", "body": exchange.content}]

        async def receive() -> Message:
            """The edge has read the body, and cancels this task if the client leaves."""
            return pending.pop() if pending else await asyncio.Future[Message]()

        # Only a stream can carry progress, and plain JSON is much the faster.
        manager = streaming if b"progressToken" in exchange.content else plain
        scope = {**exchange.scope, _CALLER: exchange.caller}
        await manager.handle_request(scope, receive, exchange.send)

    return Endpoint("POST", "/mcp", handle)


def _caller_of(context: Any) -> Caller:
    caller: Caller = context.request.scope[_CALLER]
    return caller


@asynccontextmanager
async def _managers(registry: Registry) -> AsyncIterator[list[Any]]:
    await asyncio.to_thread(import_module, ".server", __package__)
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from .server import McpServer

    if gc.get_freeze_count():
        gc.freeze()  # the host keeps what it imported out of the collector's way; so do we
    server = McpServer(registry, _caller_of).sdk
    most = executor_of(registry).limits.body_bytes
    managers = [
        StreamableHTTPSessionManager(
            server, stateless=True, json_response=as_json, max_request_body_size=most
        )
        for as_json in (True, False)
    ]
    async with managers[0].run(), managers[1].run():
        yield managers

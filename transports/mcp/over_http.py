"""MCP at `/mcp`: stateless streamable HTTP, so that any replica can take any request."""

import asyncio
import gc
import multiprocessing
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import Any

from majordomus import Caller, Registry
from majordomus._execution.lifespans import AsyncLifespan
from majordomus._registry import executor_of, service_of

from ..http.exchange import Endpoint, Exchange, Message
from .envelopes import read_envelope

_CALLER = "majordomus.caller"


def mcp_endpoint(registry: Registry, closing: AsyncExitStack) -> Endpoint:
    """The SDK starts on the first request: it takes a second to import, and an app that mounts
    ours may not run our lifespan."""
    sdk = AsyncLifespan(lambda: _running_sdk(registry))
    closing.push_async_callback(sdk.close)
    cancellations = _Cancellations(registry)

    async def handle(exchange: Exchange) -> None:
        answer = sdk.state if sdk.is_open else await sdk.open()
        await cancellations.around(exchange, answer(exchange))

    return Endpoint("POST", "/mcp", handle)


class _Cancellations:
    """Before 2026-07-28, a client cancels with a second request that names the first by its id.

    With no session, an id is known to be that client's only if this process alone serves, and
    just one request under way from that token and address has it. Otherwise the notice is
    ignored, as the protocol allows, and closing the request is what stops the work.
    """

    def __init__(self, registry: Registry) -> None:
        has_replicas = service_of(registry).settings["store"].url is not None
        self._alone = not has_replicas and multiprocessing.parent_process() is None
        self._under_way: dict[asyncio.Timeout, tuple[Any, ...]] = {}

    async def around(self, exchange: Exchange, answering: Awaitable[None]) -> None:
        message = read_envelope(exchange.content)
        sender = exchange.caller.name, (exchange.scope.get("client") or ("",))[0]
        if message.cancels is not None and self._alone:
            named = [
                each for each, key in self._under_way.items() if key == (sender, message.cancels)
            ]
            if len(named) == 1 and not named[0].expired():
                named[0].reschedule(0)
        interruption = asyncio.timeout(None)
        try:
            async with interruption:
                self._under_way[interruption] = sender, message.opens
                await answering
        except TimeoutError:
            if not exchange.status:  # a cancelled request gets no JSON-RPC answer
                await exchange.start(200, [("content-type", "text/event-stream")])
            if not exchange.ended:
                await exchange.end()
        finally:
            del self._under_way[interruption]


def _caller_of(context: Any) -> Caller:
    """The SDK's `request` is our exchange, or else a request made from our scope."""
    request = context.request
    caller: Caller = request.caller if isinstance(request, Exchange) else request.scope[_CALLER]
    return caller


@asynccontextmanager
async def _running_sdk(registry: Registry) -> AsyncIterator[Callable[[Exchange], Awaitable[None]]]:
    await asyncio.to_thread(import_module, ".server", __package__)
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from .server import McpServer
    from .single_call import answer_call, plain_call

    if gc.get_freeze_count():
        gc.freeze()  # the host keeps what it imported out of the collector's way; so do we
    server = McpServer(registry, _caller_of).sdk
    most = executor_of(registry).limits.body_bytes
    plain, streaming = (
        StreamableHTTPSessionManager(
            server, stateless=True, json_response=as_json, max_request_body_size=most
        )
        for as_json in (True, False)
    )

    def answer(exchange: Exchange) -> Awaitable[None]:
        # Only a stream can carry progress, and plain JSON is much the faster.
        if b"progressToken" in exchange.content:
            return _through(streaming, exchange)
        call = plain_call(exchange)
        return answer_call(server, call, exchange) if call else _through(plain, exchange)

    async with plain.run(), streaming.run():
        yield answer


async def _through(manager: Any, exchange: Exchange) -> None:
    pending: list[Message] = [{"type": "http.request", "body": exchange.content}]

    async def receive() -> Message:
        """The edge has read the body, and cancels this task if the client leaves."""
        return pending.pop() if pending else await asyncio.Future[Message]()

    scope = {**exchange.scope, _CALLER: exchange.caller}
    await manager.handle_request(scope, receive, exchange.send)

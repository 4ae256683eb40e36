"""The gateway's two routes."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from majordomus import Registry
from majordomus._execution.access import authorise
from majordomus._registry import executor_of, service_of

from ..http.exchange import JSON, Endpoint, Exchange
from .answers import relay
from .errors import UpstreamError, answer_error, report_upstream
from .requests import Passage
from .upstream import Upstream


def endpoints(registry: Registry, closing: AsyncExitStack) -> list[Endpoint]:
    executor, settings = executor_of(registry), service_of(registry).settings["gateway"]
    passage = Passage(registry, settings)
    upstream = Upstream(settings, executor.limits, executor.access.requires_token)
    closing.push_async_callback(upstream.aclose)

    async def complete(exchange: Exchange) -> None:
        outgoing = await passage.prepare(exchange)
        async with upstream.open(exchange, "/chat/completions", outgoing.body) as response:
            await relay(exchange, upstream, response, outgoing.wants_stream, outgoing.projection)

    async def list_models(exchange: Exchange) -> None:
        await executor.spend(exchange.caller)
        authorise(exchange.caller, passage.capability)
        async with upstream.open(exchange, "/models") as response:
            await relay(exchange, upstream, response)

    return [
        _endpoint("POST", "/v1/chat/completions", complete),
        _endpoint("GET", "/v1/models", list_models),
    ]


def _endpoint(method: str, path: str, forward: Callable[[Exchange], Awaitable[None]]) -> Endpoint:
    async def handle(exchange: Exchange) -> None:
        try:
            await forward(exchange)
        except UpstreamError as error:
            await exchange.respond(error.status, report_upstream(error), JSON, error.headers)

    return Endpoint(method, path, handle, fail=answer_error)

"""The gateway's routes."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from urllib.parse import quote, unquote

from majordomus import InvalidInput, Registry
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
            await relay(exchange, upstream, response, outgoing.wants_stream, outgoing.meta)

    async def show_models(exchange: Exchange) -> None:
        await executor.spend(exchange.caller)
        authorise(exchange.caller, passage.capability)
        async with upstream.open(exchange, _models_path(exchange.path_values)) as response:
            await relay(exchange, upstream, response)

    return [
        _endpoint("POST", "/v1/chat/completions", complete),
        _endpoint("GET", "/v1/models", show_models),
        _endpoint("GET", "/v1/models/{id}", show_models),
        # Not every client escapes the slash in `owner/name`.
        _endpoint("GET", "/v1/models/{owner}/{id}", show_models),
    ]


def _models_path(segments: list[str]) -> str:
    """The segments are still escaped. Dots would lead the operator's key to another route."""
    for segment in segments:
        if {".", ".."} & set(unquote(segment).replace("\\", "/").split("/")):
            raise InvalidInput("that is no model's id", remedy="take one from GET /v1/models")
    return "/".join(
        ["/models", *(quote(each, safe="%:@", encoding="latin-1") for each in segments)]
    )


def _endpoint(method: str, path: str, forward: Callable[[Exchange], Awaitable[None]]) -> Endpoint:
    async def handle(exchange: Exchange) -> None:
        try:
            await forward(exchange)
        except UpstreamError as error:
            await exchange.respond(error.status, report_upstream(error), JSON, error.headers)

    return Endpoint(method, path, handle, fail=answer_error)

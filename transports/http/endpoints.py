"""Everything that the server answers."""

from contextlib import AsyncExitStack
from functools import lru_cache

import msgspec

from majordomus import Caller, Registry
from majordomus._registry import service_of

from .. import cockpit
from .calls import capability_endpoint
from .exchange import JSON, Endpoint, Exchange
from .metrics import Metrics
from .openapi import openapi_document


def all_endpoints(registry: Registry, metrics: Metrics, closing: AsyncExitStack) -> list[Endpoint]:
    @lru_cache(maxsize=256)
    def document(caller: Caller, mount: str) -> bytes:
        servers = {"servers": [{"url": mount}]} if mount else {}
        return msgspec.json.encode(openapi_document(registry, caller) | servers)

    async def openapi(exchange: Exchange) -> None:
        mount = exchange.scope.get("root_path", "").rstrip("/")
        await exchange.respond(200, document(exchange.caller, mount), JSON)

    async def health(exchange: Exchange) -> None:
        await exchange.respond(200, b'{"status":"ok"}', JSON)

    endpoints = [
        Endpoint("GET", "/healthz", health, public=True),
        Endpoint("GET", "/metrics", metrics.answer),
        Endpoint("GET", "/openapi.json", openapi),
        *cockpit.endpoints(registry),
    ]
    endpoints += [
        capability_endpoint(registry, capability)
        for capability in registry.capabilities.values()
        if "http" in registry.exposures(capability)
    ]
    if "mcp" in registry.transports:
        from ..mcp.over_http import mcp_endpoint

        endpoints.append(mcp_endpoint(registry, closing))
    if service_of(registry).settings["gateway"].upstream:
        from ..gateway.endpoints import endpoints as gateway_endpoints

        endpoints += gateway_endpoints(registry, closing)
    return endpoints

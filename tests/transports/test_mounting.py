"""`registry.asgi()` inside a user's own app."""

import asyncio

import httpx
import litestar
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from majordomus import Registry

from ..specimen import REGISTRY


def in_starlette(app):
    return Starlette(routes=[Mount("/tools", app)])


def in_litestar(app):
    async def mounted(scope: dict, receive: object, send: object) -> None:
        await app(scope, receive, send)

    route = litestar.asgi("/tools", is_mount=True, copy_scope=True)(mounted)
    return litestar.Litestar([route], logging_config=None)


@pytest.mark.parametrize("host", [in_starlette, in_litestar])
def test_routes_and_mcp_answer_under_a_prefix(host):
    async def calls():
        async with Registry.load(REGISTRY) as registry:
            transport = httpx.ASGITransport(host(registry.asgi()))
            async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
                item = await http.get("/tools/api/v1/items/a%2Fb")
                params = {"name": "demo_hello_greet", "arguments": {"name": "x"}}
                message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
                tool = await http.post("/tools/mcp", json=message)
                return item.json(), tool.json()

    item, tool = asyncio.run(calls())
    assert item["key"] == "a/b"
    assert tool["result"]["structuredContent"] == {"text": "Hello, x! "}

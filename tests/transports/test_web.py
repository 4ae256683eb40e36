"""The web host. Where it departs from litestar, a test shows what litestar alone would do."""

import asyncio
import json

import httpx
import litestar
import msgspec
import pytest
from litestar.config.allowed_hosts import AllowedHostsConfig
from litestar.config.cors import CORSConfig

from majordomus import CallContext, Module, Registry

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
notes = Module("notes")


class Key(msgspec.Struct):
    data: str = ""


class Seen(msgspec.Struct):
    by: str
    data: str
    trace: dict[str, str]


def declare(name, route):
    def handler(key: Key, call: CallContext) -> Seen:
        """Says what it was given."""
        return Seen(name, key.data, dict(call.trace))

    handler.__name__ = name
    (notes.query if route.startswith("GET") else notes.command)(http=route, mcp=name)(handler)


declare("every", "GET /notes/all")
declare("read", "GET /notes/{data}")
declare("remove", "DELETE /notes/{data}")
declare("tagged", "GET /notes/tags/{data}/count")
declare("history", "GET /notes/{data}/history")


@pytest.fixture
def ours():
    return Registry([notes]).asgi()


def bare(**options):
    @litestar.get(["/notes/all", "/notes/tags/{key:str}/count", "/notes/{key:str}/history"])
    async def read(request: litestar.Request) -> str:
        return request.query_params.get("text", "")

    @litestar.route("/notes/{key:str}", http_method=["GET", "DELETE", "POST"], status_code=200)
    async def one() -> str:
        return "done"

    return litestar.Litestar([read, one], logging_config=None, **options)


def ask(app, method, target, root_path="", **options):
    async def asking():
        transport = httpx.ASGITransport(app, root_path=root_path)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return await http.request(method, target, **options)

    return asyncio.run(asking())


@pytest.mark.parametrize(
    ("method", "target", "by", "data"),
    [
        ("GET", "/notes/a%2Fb", "read", "a/b"),
        ("DELETE", "/notes/all", "remove", "all"),
        ("GET", "/notes/tags/history", "history", "tags"),
        ("GET", "/notes/tags", "read", "tags"),
    ],
)
def test_a_parameter_takes_values_that_litestar_would_not_route(ours, method, target, by, data):
    assert ask(bare(), method, target).status_code in (404, 405)
    assert ask(ours, method, target).json() == {"by": by, "data": data, "trace": {}}


def test_a_fixed_segment_wins_unless_it_is_escaped(ours):
    assert [ask(ours, "GET", f"/notes/{x}").json()["by"] for x in ("all", "%61ll")] == [
        "every",
        "read",
    ]


def test_a_prefix_that_was_stripped_is_not_looked_for_further_in(ours):
    assert ask(bare(), "GET", "/notes/tools/history", root_path="/tools").status_code == 404
    assert ask(ours, "GET", "/notes/tools/history", root_path="/tools").json()["data"] == "tools"


def test_a_query_that_is_not_utf_8_is_refused_and_not_mended(ours):
    assert ask(bare(), "GET", "/notes/all?text=%ff").text == "\ufffd"
    assert ask(ours, "GET", "/notes/all?data=%ff").json()["field"] == "data"


def test_a_foreign_pages_request_does_not_run(ours):
    guarded = bare(
        allowed_hosts=AllowedHostsConfig(allowed_hosts=["localhost"]),
        cors_config=CORSConfig(allow_origins=["http://localhost"]),
    )
    foreign = {"origin": "http://elsewhere.example"}
    assert ask(guarded, "DELETE", "/notes/1", headers=foreign).text == "done"
    assert ask(ours, "DELETE", "/notes/1", headers=foreign).status_code == 403


@pytest.mark.parametrize("method", ["OPTIONS", "PUT"])
def test_another_method_learns_all_that_the_path_has(ours, method):
    response = ask(ours, method, "/notes/all")
    assert (response.status_code, response.headers["allow"]) == (405, "DELETE, GET, HEAD")
    assert response.headers["x-request-id"]


def test_a_malformed_or_repeated_host_is_forbidden(ours):
    for hosts in (["local host"], ["localhost", "elsewhere.example"]):
        headers = [("host", each) for each in hosts]
        assert ask(ours, "GET", "/healthz", headers=headers).status_code == 403


def test_a_second_app_leaves_the_firsts_metrics_counting():
    registry = Registry([notes])
    first, second = registry.asgi(), registry.asgi()
    ask(first, "GET", "/notes/1")
    line = 'majordomus_calls_total{capability="notes.read",outcome="ok",transport="http"} 1.0'
    assert [line in ask(app, "GET", "/metrics").text for app in (first, second)] == [True, True]


def test_trace_headers_reach_the_handler(ours):
    trace = {"traceparent": PARENT, "tracestate": "a=1"}
    assert ask(ours, "GET", "/notes/1", headers=trace).json()["trace"] == trace


def tool_call(app, params, headers=None, **members):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params, **members}
    return ask(app, "POST", "/mcp", json=message, headers=headers)


# A member that we do not know leaves the message to the SDK.
@pytest.mark.parametrize("members", [{}, {"other": 1}], ids=["ours", "sdk"])
def test_mcp_takes_the_trace_from_meta_and_else_from_the_headers(ours, members):
    for meta, expected in ({"traceparent": PARENT}, PARENT), ({}, "header"):
        params, headers = {"name": "every", "_meta": meta}, {"traceparent": "header"}
        result = tool_call(ours, params, headers, **members).json()["result"]
        assert result["structuredContent"]["trace"] == {"traceparent": expected}


@pytest.mark.parametrize("version", ["2025-03-26", "2025-06-18", "2025-11-25"])
@pytest.mark.parametrize(
    "params",
    [
        {"name": "read", "arguments": {"data": "é\u2028"}},
        {"name": "read", "arguments": {"data": 1}},
        {"name": "raed", "arguments": None},
        {"name": "every", "_meta": {"progressToken": 7}},
    ],
)
def test_a_tool_call_is_answered_as_the_sdk_would(ours, version, params):
    def answer(**members):
        response = tool_call(ours, params, {"mcp-protocol-version": version}, **members)
        kind = response.headers["content-type"].partition(";")[0]
        return response.status_code, kind, json.loads(response.content.split(b"\ndata: ")[-1])

    assert answer() == answer(other=1)

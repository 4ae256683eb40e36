"""The setting `mcp.search`."""

import json

import pytest

from majordomus import Module, Registry
from majordomus.extend import Loader, token_digest
from majordomus.text import count_tokens

from .desk import desk, lobby

SEARCH, QUERY, COMMAND = "desk_capabilities_search", "desk_run_query", "desk_run_command"
RIGHTS = {
    "all": {"scopes": ["desk:write", "desk:shred"]},
    "desk": {"capabilities": ["desk.*"]},
    "lobby": {"capabilities": ["lobby.*"]},
}


@pytest.fixture
def searching(service):
    def start(*more, **settings):
        tokens = [{"name": n, "sha256": token_digest(n), **each} for n, each in RIGHTS.items()]
        given = {"mcp": {"search": True, **settings}, "auth.tokens": tokens}
        return service(given, (desk, lobby, *more))

    return start


def call(site, token, name, **arguments):
    result = site.mcp(token, "tools/call", name=name, arguments=arguments).json()["result"]
    return result.get("structuredContent") or json.loads(result["content"][0]["text"])


def found(site, token, query, **more):
    return [each["id"] for each in call(site, token, SEARCH, query=query, **more)["capabilities"]]


def test_a_thousand_tools_are_listed_as_four_in_under_a_thousand_tokens(searching):
    modules = [Module(f"department_number_{number}") for number in range(100)]
    for number in range(1000):
        modules[number % 100].declare(
            "query", lambda *_: 7, name=f"tool_{number}", input={}, output={}, mcp=True
        )
    site = searching(*modules)
    answer = site.mcp("all", "tools/list")
    tools = answer.json()["result"]["tools"]
    reads = {each["name"]: each["annotations"]["readOnlyHint"] for each in tools}
    assert reads == {SEARCH: True, QUERY: True, COMMAND: False, "desk_results_read": True}
    assert count_tokens(answer.text) < 1000
    assert found(site, "all", "tool 512")[0] == "department_number_12.tool_512"
    assert call(site, "all", QUERY, id="department_number_12.tool_512") == {"result": 7}


def test_each_kind_runs_only_by_its_own_tool(searching):
    site = searching()
    assert call(site, "all", COMMAND, id="desk.shred", input="{}") == {"result": "shredded"}
    refusal = call(site, "all", QUERY, id="desk.shred")
    assert (refusal["code"], refusal["remedy"]) == ("refused", f"use {COMMAND}")
    assert call(site, "all", COMMAND, id="desk.me")["code"] == "refused"
    assert call(site, "all", QUERY, id="desk.me", input={"x": 1})["field"] == "x"
    assert call(site, "all", QUERY, id="desk.me", x=1)["code"] == "invalid_input"


def test_rights_and_scopes_apply_to_what_is_found_and_run(searching):
    site = searching()
    assert found(site, "all", "desk") == ["desk.me", "desk.shred"]
    assert found(site, "desk", "desk") == ["desk.me"]
    assert found(site, "lobby", "desk") == []
    assert call(site, "lobby", QUERY, id="desk.me")["code"] == "forbidden"
    assert (
        "desk.me" not in call(site, "lobby", QUERY, id="desk.mee")["detail"].split("'desk.mee'")[1]
    )
    challenge = site.mcp("desk", "tools/call", name=COMMAND, arguments={"id": "desk.shred"})
    assert "insufficient_scope" in challenge.headers["www-authenticate"]


def test_the_rest_of_a_cut_search_needs_no_right_either(searching):
    site = searching(result_budget=40)
    cuts = call(site, "desk", SEARCH, query="desk")["_meta"]["budget"]["truncations"]
    assert "value" in call(site, "desk", "desk_results_read", **cuts[0]["resume"])


def test_a_guest_finds_and_runs_only_what_is_public(searching):
    site = searching()
    assert found(site, None, "desk lobby") == ["lobby.hours"]
    assert call(site, None, QUERY, id="lobby.hours") == {"result": "9 to 5, anonymous"}
    for id in ("desk.me", "desk.none"):
        assert site.mcp(None, "tools/call", name=QUERY, arguments={"id": id}).status_code == 401


def test_what_is_no_listed_tool_is_neither_found_nor_run(searching):
    site = searching(tools=["!desk.shred"])
    assert found(site, "all", "shred rows", among=["desk.shred", "desk.rows"]) == []
    assert call(site, "all", COMMAND, id="desk.shred")["code"] == "not_found"
    assert call(site, "all", QUERY, id="desk.rows")["code"] == "not_found"


def test_a_tool_that_has_a_runners_name_is_a_fault():
    run = Module("run")
    run.declare("query", lambda *_: 1, name="query", input={}, output={}, mcp=True)
    _, faults = Loader.of(Registry([run], settings={"mcp.search": True})).diagnose(thorough=True)
    assert "mcp.search needs the tool name majordomus_run_query" in faults[0]

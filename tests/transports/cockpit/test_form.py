import json

import httpx
import pytest

from .visiting import output_of

expect = pytest.importorskip("playwright.sync_api").expect

DEFAULTS = {
    "count": 1,
    "price": None,
    "size": "small",
    "wrapped": True,
    "toppings": [],
    "coupon": "WELCOME",
    "address": None,
    "note": None,
    "extras": {},
}


def test_each_kind_of_field_reaches_the_handler(visit):
    visit.open("shop.echo")
    visit.press("plain")
    expect(visit.field("name")).to_have_value("Ada")
    assert visit.snippet("curl") == f"curl {visit.url}/api/v1/echo/Ada"
    visit.press("bare")
    assert visit.run() == DEFAULTS | {"name": "Bo", "wrapped": False, "coupon": None}

    visit.more_fields()
    visit.field("name").fill("../a b")
    visit.field("count").fill("9007199254740993")
    visit.field("price").fill(".5")
    visit.field("size").select_option("large")
    visit.field("wrapped").check()
    visit.field("toppings").fill("null\na&b=c\n")
    visit.field("coupon").fill("two\nlines")
    visit.page.locator("form summary", has_text="address").click()
    visit.field("city").fill("Brno")
    visit.field("extras").fill('{"__proto__": 2}')
    assert visit.run() == {
        "name": "../a b",
        "count": 9007199254740993,
        "price": 0.5,
        "size": "large",
        "wrapped": True,
        "toppings": ["null", "a&b=c"],
        "coupon": "two\nlines",
        "address": {"city": "Brno", "floor": 0},
        "note": None,
        "extras": {"__proto__": 2},
    }
    expect(visit.fact("Count")).to_have_text("9,007,199,254,740,993")


def test_a_fault_is_shown_at_its_field(visit):
    visit.expected_statuses = {400}
    visit.open("shop.echo")
    visit.press("plain")
    visit.more_fields()
    visit.field("extras").fill("{oops")
    visit.press("Run")
    expect(visit.field("extras")).to_be_focused()
    expect(visit.page.locator("form")).to_contain_text("This is not JSON")

    visit.field("extras").fill("")
    visit.page.locator("form summary", has_text="address").click()
    visit.field("city").fill("Brno")
    visit.field("floor").fill("-1")
    visit.more_fields()
    problem = visit.run()
    expect(visit.field("floor")).to_be_focused()
    expect(visit.field("floor")).to_have_accessible_description(problem["detail"])


def test_every_snippet_makes_the_same_call_whatever_the_text(visit, project):
    text = 'it\'s "$(echo no)" `echo no` \\ ! {a,b} [1-2] é😀'
    given = {
        "name": f"-{text}",
        "count": -(2**62),
        "wrapped": False,
        "toppings": [text, "@file", "", "\nJSON\n"],
        "coupon": None,
        "note": {"text": text, "replies": [{"text": "", "replies": []}]},
    }
    visit.open("shop.echo")
    visit.press("Edit as JSON")
    visit.field("input").fill(json.dumps(given))
    visit.press("Edit as fields")
    expected = DEFAULTS | given
    assert visit.run() == expected

    assert json.loads(output_of(visit.snippet("curl"), project)) == expected
    as_json = visit.snippet("CLI").replace("shop echo", "shop echo --json", 1)
    assert json.loads(output_of(as_json, project)) == expected
    printing = "\nimport msgspec; print(msgspec.json.encode(result).decode())"
    assert json.loads(output_of(visit.snippet("Python") + printing, project, "python")) == expected
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    reply = httpx.post(
        f"{visit.url}/mcp", content=visit.snippet("MCP"), headers=headers, timeout=60
    ).text
    message = json.loads(reply[reply.index("{") :])
    assert message["result"]["structuredContent"] == expected


def test_a_command_runs_only_once_it_is_confirmed(visit):
    visit.expected_statuses = {422}
    visit.open("shop.place")
    visit.press("one")
    visit.field("name").press("Enter")
    expect(visit.page.get_by_role("dialog")).to_contain_text('"name": "Ada"')
    visit.page.keyboard.press("Enter")
    expect(visit.page.get_by_role("dialog")).to_have_count(0)
    visit.press("Run…")
    visit.press("Run command")
    expect(visit.fact("Placed")).to_have_text("1")

    visit.more_fields()
    visit.field("count").fill("10")
    visit.press("Run…")
    visit.press("Run command")
    expect(visit.answer.get_by_role("alert")).to_contain_text("order fewer")
    expect(visit.answer.locator(".findings")).to_contain_text("only 9 are left")


def test_a_call_can_be_cancelled(visit):
    visit.open("shop.wait")
    visit.press("Run")
    with visit.page.expect_event("requestfailed"):
        visit.press("Cancel")
    expect(visit.answer).to_have_text("Cancelled.")


def test_a_capability_that_is_not_on_http_says_so_and_shows_its_other_calls(visit):
    visit.open("shop.till")
    visit.press("plain")
    expect(visit.page.locator("form")).to_contain_text("not on HTTP, so this page cannot run it")
    expect(visit.page.get_by_role("button", name="Run")).to_have_count(0)
    expect(visit.page.locator(".calls").get_by_role("tab")).to_have_text(["CLI", "Python"])
    assert visit.snippet("CLI") == "majordomus --registry registry.yaml shop till --name Ada"

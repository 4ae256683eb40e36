import re

import httpx
import pytest

from .visiting import HOSTILE_NAME

expect = pytest.importorskip("playwright.sync_api").expect


def share(part, whole):
    return part.bounding_box()["width"] / whole.bounding_box()["width"]


def test_a_plan_runs_from_the_form_and_shows_its_shards_against_their_budget(visit):
    visit.open("pack.plan")
    visit.press("chatgpt")
    expect(visit.field("profile")).to_have_value("chatgpt")
    visit.more_fields()
    visit.field("max_tokens").fill("1,000")
    visit.run()

    api = f"{visit.url}/api/v1/pack/plan?profile=chatgpt&max_tokens=1000"
    shards = httpx.get(api, timeout=30).json()["shards"]
    assert len(shards) > 1
    expect(visit.fact("Selected")).to_have_text("6")
    figures = [f"{shard['tokens']} of 1,000" for shard in shards]
    bars = visit.answer.locator(".bars:not(.meters)")
    expect(bars.locator(".bar-figures")).to_have_text(figures)
    bar = bars.locator(".bar").first
    drawn = share(bar.locator(".value"), bar.locator(".limit"))
    assert drawn == pytest.approx(shards[0]["tokens"] / 1000, abs=0.005)


def test_findings_come_first_and_a_hostile_file_name_stays_text(visit):
    visit.open("pack.plan")
    visit.more_fields()
    visit.field("max_tokens").fill("480")
    visit.run()
    expect(visit.answer.get_by_role("heading").first).to_contain_text("Findings")
    expect(visit.answer.locator(".findings code").first).to_have_text(f"<b>docs/{HOSTILE_NAME}")
    expect(visit.page.locator("main img, main b")).to_have_count(0)

    visit.field("profile").fill(HOSTILE_NAME)
    visit.run()
    expect(visit.answer.get_by_role("heading").first).to_have_text("Reason")
    expect(visit.answer.locator(".callout")).to_contain_text(HOSTILE_NAME)


def test_the_treemap_opens_folders_by_mouse_and_keyboard(visit):
    visit.open("pack.tree")
    tree = visit.run()
    tiles = visit.answer.locator(".tile")
    names = tiles.locator(".caption strong")
    expect(names).to_have_text(["src", "<b>docs", "the rest"])
    expect(visit.answer.get_by_role("cell", name=HOSTILE_NAME, exact=True)).to_be_visible()
    expect(visit.page.locator("main img, main b")).to_have_count(0)
    tokens = {folder["path"].strip("/"): folder["tokens"] for folder in tree["folders"]}
    areas = [(box := tile.bounding_box())["width"] * box["height"] for tile in tiles.all()]
    assert areas[0] / sum(areas) == pytest.approx(tokens["src"] / tree["tokens"], abs=0.005)

    tiles.first.click()
    expect(names).to_have_text(["app", "lib"])
    visit.page.keyboard.press("Tab")
    visit.page.keyboard.press("Enter")
    expect(names).to_have_text(["the rest", "views"])
    expect(visit.answer.get_by_role("status")).to_have_text(f"{tokens['src/app']} tokens")
    visit.page.keyboard.press("Escape")
    expect(names).to_have_text(["app", "lib"])
    visit.press("all")
    expect(names).to_have_count(3)


def test_the_thresholds_shown_are_those_of_the_api(visit):
    visit.open("context.models")
    visit.run()
    api = f"{visit.url}/api/v1/context/threshold"
    for model, trigger, window in [("small", 600, "1,000"), ("large", 140_000, "200,001")]:
        assert httpx.get(api, params={"model": model}).json()["trigger_tokens"] == trigger
        bar = visit.answer.locator(".bars li").filter(has_text=model)
        expect(bar.locator(".bar-figures")).to_have_text(f"{trigger:,} of {window}")

    visit.open("context.threshold")
    visit.press("Edit as JSON")
    given = {"mode": "output_reserve", "context_tokens": 3000, "max_output_tokens": 1000}
    visit.field("input").fill(str(given).replace("'", '"'))
    visit.run()
    resolved = httpx.get(api, params=given).json()["effective_threshold"]
    expect(visit.fact("Effective threshold")).to_have_text(repr(resolved))


def test_a_users_own_hints_are_drawn_and_a_wrong_one_says_why(visit):
    visit.open("shop.stock")
    visit.run()
    expect(visit.answer.get_by_role("heading").first).to_contain_text("Warnings")
    expect(visit.answer).to_contain_text("its value is stok, which no item has")
    expect(visit.answer.locator(".bars li")).to_have_count(12)
    visit.press("Show more")
    expect(visit.answer.locator(".bars .over").first).to_contain_text("26 exceeds 25")

    visit.page.get_by_text("As a table").click()
    names = visit.answer.locator("td:first-child")
    visit.press("Stock")
    expect(names.first).to_have_text("item 29")
    visit.page.get_by_label("Filter the rows").fill("ITEM 1")
    expect(names).to_have_text([f"item {number}" for number in (*range(19, 9, -1), 1)])
    visit.page.get_by_role("tab", name="JSON").click()
    expect(visit.answer.locator("pre")).to_contain_text(re.compile(r'"stock": 29,'))


def test_tiles_fill_the_map_in_proportion_and_never_overlap(visit):
    visit.go("/")
    lists = [[1], [6, 6, 4, 3, 2, 2, 1], [10**6, 1, 1], [*range(60, 0, -1)], [5] * 17]
    layouts = visit.page.evaluate(
        """async (lists) => {
            const { squarify } = await import("./cockpit/static/squarify.js");
            return lists.map((values) => squarify(values, 600, 400));
        }""",
        lists,
    )
    for values, boxes in zip(lists, layouts, strict=True):
        areas = [box["width"] * box["height"] for box in boxes]
        assert areas == pytest.approx([240_000 * value / sum(values) for value in values])
        whole = {"x": 0, "y": 0, "width": 600, "height": 400}
        assert [overlap(box, whole) for box in boxes] == pytest.approx(areas)
        shared = [overlap(box, other) for at, box in enumerate(boxes) for other in boxes[:at]]
        assert sum(shared) == pytest.approx(0, abs=1e-6)


def overlap(one, other):
    area = 1
    for start, length in (("x", "width"), ("y", "height")):
        end = min(one[start] + one[length], other[start] + other[length])
        area *= max(0, end - max(one[start], other[start]))
    return area

"""A result's values stay whole, and nothing idle stands before them."""

from datetime import UTC, datetime

import pytest
from msgspec import Struct

from majordomus import Module, Registry

from ...serving import running
from .reading import address, run
from .visiting import visiting

expect = pytest.importorskip("playwright.sync_api").expect
diary = Module("diary")


class Entry(Struct):
    text: str
    at: datetime
    words: int = 9


class Found(Struct):
    entries: list[Entry]
    hint: str = "Raise `most`."
    tags: list[str] = []
    next_page: int | None = None


@diary.query(
    http=True,
    view=[
        {"kind": "incomplete", "when": "word", "say": "More hold {word}, so try `grep {word}`."},
        {"kind": "incomplete", "when": "word", "say": "{hint}"},
        {"kind": "bars", "items": "entries", "label": "text", "value": "words"},
    ],
)
def search(word: str, most: int = 1, old: bool = False, year: int = 0, day: int = 0) -> Found:
    """Find entries."""
    return Found([Entry(word * 9, datetime(2025, 1, 2, 3, 4, 5, 6, UTC))][:most])


@pytest.fixture(scope="module")
def service():
    with running(Registry([diary], name="diary").asgi()) as url:
        yield url


@pytest.fixture
def phone(tab, service):
    with visiting(tab, service, 360) as visit:
        yield visit


def test_a_value_in_a_sentence_keeps_its_backticks(phone):
    run(phone, "diary.search", word="a`b`{most}")
    notice = phone.answer.locator(".incomplete")
    expect(notice).to_contain_text("More hold a`b`{most}, so try grep a`b`{most}.")
    expect(notice.locator("code")).to_have_text(["grep a`b`{most}", "most"])


def test_empty_fields_follow_a_view_and_are_the_answer_without_one(phone):
    run(phone, "diary.search", word="tea")
    expect(phone.answer.locator(".result > :last-child")).to_have_text("Empty: Tags, Next page")
    expect(phone.fact("Tags")).to_have_count(0)
    phone.more_fields()
    phone.field("most").fill("0")
    phone.run()
    expect(phone.fact("Entries")).to_have_text("none")


def test_a_time_in_a_table_stays_on_one_line(phone):
    run(phone, "diary.search", word="green tea ")
    phone.answer.get_by_text("As a table").click()
    time = phone.answer.get_by_text("2025-01-02T03:04:05.000006Z")
    count_lines = """(time) => {
      const range = new Range();
      range.selectNodeContents(time);
      return range.getClientRects().length;
    }"""
    assert time.evaluate(count_lines) == 1


@pytest.mark.parametrize("old", [False, True])
def test_only_a_value_other_than_the_default_unfolds_more_fields(phone, old):
    phone.go(address("diary.search", {"word": "tea", "old": old}))
    expect(phone.field("word")).to_have_value("tea")
    expect(phone.field("old")).to_be_visible(visible=old)

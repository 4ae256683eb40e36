from typing import Annotated, Literal

import pytest
from msgspec import Meta

from majordomus import Caller, Forbidden, InvalidInput, Module, Registry

office = Module("office")


@office.command(scopes=["mail"])
def send_mail(to: Annotated[str, Meta(description="The recipient's address.")]) -> None:
    """Write to somebody."""


@office.query(tags=["calendar"])
def free_rooms(size: Literal["small", "auditorium"]) -> None:
    """List the meeting rooms that nobody has booked.

    To invite people, send them a mail.
    """


@office.query()
def weather() -> None:
    """查询明天的天气"""


@office.query(stability="planned")
def mail_archive() -> None:
    """Old mail."""


@pytest.fixture(scope="module")
def search():
    registry = Registry([office])

    def ids(query, caller=None, **more):
        found = registry.call("capabilities.search", {"query": query, **more}, caller=caller)
        return [each.id for each in found.capabilities]

    return ids


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("Can you book me a room?", "office.free_rooms"),
        ("sendMail", "office.send_mail"),
        ("recipients", "office.send_mail"),
        ("auditorium", "office.free_rooms"),
        ("calendar", "office.free_rooms"),
        ("天气", "office.weather"),
        ("capabilities.list", "capabilities.list"),
    ],
)
def test_a_capability_is_found_by_any_word_of_its_declaration(search, query, best):
    assert search(query)[0] == best


def test_a_name_counts_for_more_than_a_mention_and_what_never_runs_is_not_found(search):
    assert search("mail") == ["office.send_mail", "office.free_rooms"]


def test_a_match_has_what_a_call_needs():
    (found,) = Registry([office]).call("capabilities.search", {"query": "somebody"}).capabilities
    assert (found.kind, found.summary) == ("command", "Write to somebody.")
    assert found.input_schema["required"] == ["to"]


def test_the_limit_and_the_ids_bound_it(search):
    assert len(search("capabilities")) == 5
    assert search("mail", limit=1) == ["office.send_mail"]
    assert search("mail", among=["office.free_rooms"]) == ["office.free_rooms"]
    assert search("") == search("the") == search("zebra") == []
    with pytest.raises(InvalidInput, match="limit"):
        search("mail", limit=0)


def test_rights_and_scopes_apply_to_what_is_found(search):
    assert search("mail", Caller("no scope")) == ["office.free_rooms"]
    assert search("office.send_mail", Caller("narrow", capabilities=("capabilities.*",))) == []
    with pytest.raises(Forbidden):
        search("mail", Caller("other", capabilities=("office.*",)))

import pytest
from majordomus import Registry
from majordomus.testing import assert_parity

from memo import REGISTRY
from memo.notes import AddInput, Found, Note, SearchInput, add, search


@pytest.fixture
def registry(tmp_path):
    with Registry.load(REGISTRY, settings={"notes.database": tmp_path / "notes.db"}) as loaded:
        loaded.call(add, AddInput("buy milk"))
        loaded.call(add, AddInput("call the plumber"))
        yield loaded


def test_a_search_finds_only_the_notes_that_hold_its_text(registry):
    assert registry.call(search, SearchInput("milk")) == Found([Note(1, "buy milk")])


def test_every_transport_finds_the_same_notes(registry):
    assert_parity(registry, "notes.search", inputs=10)

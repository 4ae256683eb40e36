"""Both stores keep the same promises."""

import pytest

from majordomus._config.sections import StoreSettings
from majordomus._stores import open_store

from ..programs import StoreServer
from ..serving import eventually


@pytest.fixture(params=["memory", "remote"])
def store(request):
    if request.param == "memory":
        yield open_store(StoreSettings(), "test")
        return
    with StoreServer() as server:
        yield open_store(StoreSettings(server.url.replace("redis", "valkey"), 10), "test")


def test_a_shelf_drops_its_oldest_past_its_number_of_entries(store):
    shelf = store.shelf("s", max_entries=2, max_bytes=100)
    for key in "abc":
        assert shelf.put(key, key.encode(), 60)
    assert [shelf.get(key) for key in "abc"] == [None, b"b", b"c"]


def test_a_shelf_is_bounded_in_bytes_and_counts_a_replaced_value_once(store):
    shelf = store.shelf("s", max_entries=10, max_bytes=10)
    for key in "abbbc":
        shelf.put(key, b"1234", 60)
    assert [shelf.get(key) for key in "abc"] == [None, b"1234", b"1234"]
    assert not shelf.put("d", b"x" * 11, 60)


def test_values_and_counts_expire(store):
    shelf = store.shelf("s", max_entries=10, max_bytes=10)
    assert shelf.put("a", b"1", 0.01)
    eventually(lambda: shelf.get("a") is None)
    assert [store.count("long", 60)[0] for _ in range(3)] == [1, 2, 3]
    store.count("short", 0.005)
    eventually(lambda: store.count("short", 0.005)[0] == 1)


def test_many_values_are_read_in_order(store):
    assert store.put_many({"a": b"1", "c": b"3"}, 60)
    assert store.get_many(["c", "b", "a"]) == [b"3", None, b"1"]

"""Memory, disk and Redis keep the same promises."""

import os
import stat
from functools import partial

import pytest

from majordomus import Registry
from majordomus.extend import DiskCache

from ..programs import StoreServer
from ..serving import eventually


@pytest.fixture
def store(request):
    if request.param != "redis":
        yield Registry([]).runtime.store
        return
    with StoreServer() as server:
        settings = {"store.url": server.url.replace("redis", "valkey"), "store.timeout_seconds": 10}
        yield Registry([], settings=settings).runtime.store


@pytest.fixture
def new_cache(store, request, tmp_path):
    if request.node.callspec.params["store"] == "disk":
        return partial(DiskCache, tmp_path / "cache.sqlite3")
    return partial(store.cache, "s")


everywhere = pytest.mark.parametrize("store", ["memory", "disk", "redis"], indirect=True)


@everywhere
def test_a_cache_drops_its_oldest_past_its_number_of_entries(new_cache):
    cache = new_cache(max_entries=2, max_bytes=100)
    for key in "abc":
        assert cache.put(key, key.encode(), 60)
    assert [cache.get(key) for key in "abc"] == [None, b"b", b"c"]


@everywhere
def test_a_cache_is_bounded_in_bytes_and_counts_a_replaced_value_once(new_cache):
    cache = new_cache(max_entries=10, max_bytes=10)
    for key in "abbbc":
        cache.put(key, b"1234", 60)
    assert [cache.get(key) for key in "abc"] == [None, b"1234", b"1234"]
    assert not cache.put("d", b"x" * 11, 60)


@everywhere
def test_many_values_are_read_in_order_until_they_expire(new_cache):
    cache = new_cache(max_entries=10, max_bytes=10)
    assert cache.put_many({"a": b"1", "c": b"3"}, 60)
    assert cache.put("b", b"2", 0.01)
    eventually(lambda: cache.get_many(["c", "b", "a"]) == [b"3", None, b"1"])


@pytest.mark.parametrize("store", ["memory", "redis"], indirect=True)
def test_counts_expire(store):
    assert [store.count("long", 60)[0] for _ in range(3)] == [1, 2, 3]
    store.count("short", 0.005)
    eventually(lambda: store.count("short", 0.005)[0] == 1)


def test_a_full_cache_on_disk_frees_a_tenth_but_keeps_what_was_just_written(tmp_path):
    cache = DiskCache(tmp_path / "cache.sqlite3", 20, 100)
    keys = [str(number) for number in range(21)]
    for key in keys:
        cache.put(key, b"x", 60)
    assert cache.get_many(keys) == [None] * 3 + [b"x"] * 18
    assert cache.put("large", b"x" * 100, 60)
    assert cache.get_many(["20", "large"]) == [None, b"x" * 100]


def test_only_its_user_can_read_a_cache_on_disk(tmp_path, monkeypatch):
    cache = DiskCache(tmp_path / "new" / "cache.sqlite3", 9, 999)
    assert cache.get("a") is None
    assert cache.put("a", b"value", 60)
    [file] = (tmp_path / "new").iterdir()
    assert file.name == "cache.v1.sqlite3"
    assert [stat.S_IMODE(each.stat().st_mode) for each in (file.parent, file)] == [0o700, 0o600]
    other = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: other)
    assert (cache.get("a"), cache.put("b", b"value", 60)) == (None, False)


@pytest.mark.parametrize("length", [0, 5, 200, 5000])
def test_a_file_cut_short_is_a_miss_and_is_started_afresh(tmp_path, length):
    cache = DiskCache(tmp_path / "cache.sqlite3", 9, 999)
    cache.put("a", b"value", 60)
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:length])
    assert cache.get("a") is None
    assert cache.put("a", b"again", 60)
    assert cache.get("a") == b"again"

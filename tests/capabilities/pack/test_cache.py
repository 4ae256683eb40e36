import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from majordomus.capabilities.pack.counting import measuring

from .conftest import codes

FILES = {"a": "one\n", "copy": "one\n", "b": "two\n"}


@pytest.fixture
def counted(monkeypatch):
    """Each text that reaches the tokenizer."""
    texts = []
    count = measuring.count_tokens
    monkeypatch.setattr(measuring, "count_tokens", lambda text: texts.append(text) or count(text))
    return texts


@pytest.fixture
def cached(repo, tmp_path):
    repo.add(FILES).settings["pack.cache_dir"] = str(tmp_path / "cache")
    return repo


def test_a_server_counts_each_blob_once_and_then_only_what_changed(repo, counted):
    with repo.add(FILES).registry() as registry:
        registry.call("pack.plan", {})
        assert (counted.count("one\n"), counted.count("two\n")) == (1, 1)
        counted.clear()
        repo.add({"b": "three four\n"})
        assert registry.call("pack.plan", {}).tokens == 7
    assert [text for text in counted if not text.startswith("#")] == ["three four\n"]


def test_with_a_cache_folder_the_next_run_counts_nothing(cached, counted):
    first = cached.plan()
    counted.clear()
    assert cached.plan() == first
    assert counted == []


@pytest.mark.parametrize("damage", ["garbage", "cut", "records", "table"])
def test_a_damaged_cache_changes_no_answer_and_heals(cached, tmp_path, counted, damage):
    expected = cached.plan()
    [file] = (tmp_path / "cache").iterdir()
    if damage in ("garbage", "cut"):
        file.write_bytes(b"garbage" * 999 if damage == "garbage" else file.read_bytes()[:5000])
    else:
        with closing(sqlite3.connect(file)) as database, database:
            swap = "UPDATE entries SET value = (SELECT value FROM entries ORDER BY rowid LIMIT 1)"
            database.execute(swap if damage == "records" else "ALTER TABLE entries DROP value")
    assert cached.plan() == expected
    counted.clear()
    assert (cached.plan(), counted) == (expected, [])


def test_a_cache_folder_that_cannot_be_made_is_done_without(cached, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert cached.plan().passes


def test_runs_can_share_a_cache(cached):
    with ThreadPoolExecutor() as pool:
        plans = list(pool.map(lambda _: cached.plan(), range(6)))
    assert [plan.tokens for plan in plans] == [6] * 6


def test_changed_rules_scan_again_but_do_not_count_again(cached, counted, monkeypatch):
    assert cached.add({"c": "/srv/people/al/x"}).plan().passes
    counted.clear()
    monkeypatch.setenv("HOME", "/srv/people/al")
    assert (codes(cached.plan().findings), counted) == (["pack.leak"], [])


def test_a_remembered_blob_that_is_absent_is_still_not_measured(cached):
    assert cached.plan().passes
    oid = cached.git("rev-parse", ":b")
    (cached.root / ".git/objects" / oid[:2] / oid[2:]).unlink()
    assert cached.plan().reason.startswith("the blob of b is absent")


def test_a_blob_first_seen_excluded_is_counted_when_selected(cached):
    assert cached.plan(exclude=["b"]).tokens == 4
    assert cached.plan().tokens == 6

import os
import stat

import pytest

from majordomus import Refused
from majordomus._budget import folder
from majordomus._budget.folder import FolderShelf

A, B, C = "a" * 64, "b" * 64, "c" * 64


def names(path):
    return sorted(each.name for each in path.iterdir())


def test_only_its_user_can_read_what_it_keeps(tmp_path):
    assert FolderShelf(tmp_path / "new", 9, 999).put(A, b"one\ntwo", 60)
    assert FolderShelf(tmp_path / "new", 9, 999).get(A) == b"one\ntwo"
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o700
    assert stat.S_IMODE((tmp_path / "new" / f"{A}.result").stat().st_mode) == 0o600


@pytest.mark.parametrize(("max_entries", "max_bytes"), [(2, 9999), (9, 300)])
def test_the_oldest_goes_first(tmp_path, max_entries, max_bytes):
    shelf = FolderShelf(tmp_path, max_entries, max_bytes)
    for seconds, key in enumerate((A, B, C), 60):
        assert shelf.put(key, b"x" * 100, seconds)
    assert [shelf.get(key) is not None for key in (A, B, C)] == [False, True, True]


def test_a_sweep_takes_the_expired_and_the_abandoned_and_nothing_else(tmp_path, monkeypatch):
    shelf = FolderShelf(tmp_path, 9, 999)
    shelf.put(A, b"old", 60)
    (tmp_path / f"{B}.x1.partial").write_bytes(b"half")
    (tmp_path / "notes.result").write_bytes(b"mine")
    later = folder.time() + 3600
    monkeypatch.setattr(folder, "time", lambda: later)
    shelf.put(C, b"new", 60)
    assert names(tmp_path) == [f"{C}.result", "notes.result"]


@pytest.mark.parametrize("length", [0, 5, 20, -1])
def test_a_file_cut_short_is_a_miss(tmp_path, length):
    shelf = FolderShelf(tmp_path, 9, 999)
    shelf.put(A, b"value", 60)
    file = tmp_path / f"{A}.result"
    file.write_bytes(file.read_bytes()[:length])
    assert shelf.get(A) is None


def test_another_users_file_is_a_miss(tmp_path, monkeypatch):
    shelf = FolderShelf(tmp_path, 9, 999)
    shelf.put(A, b"value", 60)
    other = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: other)
    assert shelf.get(A) is None


def test_a_newer_format_is_refused_with_a_remedy(tmp_path):
    (tmp_path / f"{A}.result").write_bytes(b"majordomus-result 2 whatever\n")
    with pytest.raises(Refused, match="upgrade"):
        FolderShelf(tmp_path, 9, 999).get(A)

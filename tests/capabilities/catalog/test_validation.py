import json

import pytest

from majordomus import Caller, Registry

from ...serving import run_cli
from .test_listing import ask

MODULE = """\
import msgspec
from majordomus import Module

shop = Module("shop")

class Item(msgspec.Struct):
    name: str = ""

@shop.query(http="GET /api/v1/item")
def find() -> Item:
    return Item()

@shop.query(http="GET /api/v1/item")
def seek() -> Item:
    return Item()
"""
SOUND = "version: 1\nname: demo\nmodules: []\n"


@pytest.fixture
def file(tmp_path):
    folder = tmp_path / "my service"
    folder.mkdir()
    (folder / "clashing.py").write_text(MODULE)
    (folder / "raising.py").write_text(f"open({str(tmp_path / 'absent' / 'key.pem')!r})")
    (folder / "registry.yaml").write_text(SOUND)
    return folder / "registry.yaml"


def test_a_sound_registry_is_valid(file):
    done = run_cli("--registry", file, "capabilities", "validate")
    assert (done.returncode, done.stdout) == (0, "The registry is valid.\n")
    assert ask("validate", {}) == {"valid": True, "faults": []}


def test_a_file_that_does_not_load_is_reported_with_every_fault(file):
    file.write_text("version: 1\nname: demo\nmodules: [clashing, absent]\nsetings: {}\n")
    done = run_cli("--registry", file, "capabilities", "validate", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["valid"]) == (2, False)
    misspelt, absent, clash = report["faults"]
    assert misspelt.startswith(str(file))
    assert "did you mean 'settings'" in misspelt
    assert "'absent' was not found" in absent
    assert "shop.find" in clash
    assert "shop.seek" in clash


@pytest.mark.parametrize("text", ["{", "", "version: 2\nname: a\nmodules: []", None])
def test_a_file_that_cannot_even_be_read_is_a_report_too(file, text):
    file.unlink() if text is None else file.write_text(text)
    done = run_cli("--registry", file, "capabilities", "validate")
    assert done.returncode == 2
    assert done.stdout.startswith(f"The registry has 1 fault:\n  - {file}")


def test_a_running_service_sees_its_file_as_it_is_now_and_shows_no_folders(file, tmp_path):
    registry = Registry.load(file)
    file.write_text("version: 1\nname: demo\nmodules: [raising, clashing]\n")
    assert str(tmp_path) in ask("validate", {}, registry=registry)["faults"][0]
    raising, clash = ask("validate", {}, Caller("remote"), registry)["faults"]
    assert raising.startswith("registry.yaml")
    assert raising.endswith("No such file or directory: 'key.pem' (raising.py, line 1)")
    assert "'GET /api/v1/item' is taken twice" in clash


def test_a_fault_names_no_capability_that_the_caller_may_not_use(file):
    registry = Registry.load(file)
    file.write_text("version: 1\nname: demo\nmodules: [clashing]\n")
    report = ask("validate", {}, Caller("remote", tags=("diagnostic",)), registry)
    assert report["valid"] is False
    assert "shop" not in str(report)

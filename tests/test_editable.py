"""What Python and a user's type checker see in an editable install."""

import pytest

from .checkers import mypy_errors, pyright_errors, wrong_lines
from .installed import editable, run

PROGRAM = """\
from typing import assert_type

import majordomus
from majordomus import Registry, added_later
from majordomus.capabilities import pack
from majordomus.capabilities.added_later import NUMBER
from majordomus.capabilities.context import fit

registry = Registry.load()

assert_type(majordomus.Caller("bob").name, str)
assert_type(added_later.NUMBER + NUMBER, int)
registry.call(pack.plan, "all")  # wrong
registry.call(fit, "all")  # wrong
print(majordomus.Regsitry)  # wrong
"""


@pytest.fixture
def source(tmp_path_factory):
    _, folder = editable(tmp_path_factory)
    for package in ("majordomus", "capabilities"):
        (folder / package / "added_later.py").write_text("NUMBER: int = 7\n")
    return folder


@pytest.fixture
def python(source, tmp_path_factory):
    return editable(tmp_path_factory)[0]


def test_python_imports_the_sources_themselves_and_no_other_top_folder(python, source, tmp_path):
    script = (
        "from importlib.util import find_spec\n"
        "for name in 'tests', 'capabilities', 'transports', 'benchmarks':\n"
        "    assert find_spec(name) is None, name\n"
        "for name in 'majordomus.added_later', 'majordomus.capabilities.added_later':\n"
        "    print(find_spec(name).origin)\n"
    )
    assert run(python, "-c", script, cwd=tmp_path).splitlines() == [
        str(source / "majordomus" / "added_later.py"),
        str(source / "capabilities" / "added_later.py"),
    ]


def test_the_default_registry_is_found(python, tmp_path):
    assert "pack.plan" in run(python, "-m", "majordomus", "capabilities", "list", cwd=tmp_path)


@pytest.mark.parametrize("errors", [mypy_errors, pyright_errors])
def test_a_checker_types_the_core_the_built_in_modules_and_new_files(errors, python, tmp_path):
    (tmp_path / "user.py").write_text(PROGRAM)
    assert errors(python, tmp_path / "user.py").keys() == wrong_lines(PROGRAM)

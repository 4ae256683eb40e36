"""The examples of docs/switching.md, run as the page gives them."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ..installed import CHECKOUT

PAGE = (CHECKOUT / "docs" / "switching.md").read_text(encoding="utf-8")


def blocks(language):
    found = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    assert found
    return found


@pytest.fixture(autouse=True)
def saved_files(tmp_path, monkeypatch):
    for block in blocks("python"):
        (tmp_path / re.match(r"# (\w+\.py)\n", block)[1]).write_text(block, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def test_the_python_sessions_print_what_the_page_shows():
    session = doctest.DocTestParser().get_doctest("\n".join(blocks("pycon")), {}, "page", None, 0)
    assert doctest.DocTestRunner().run(session).failed == 0


def test_the_commands_print_what_the_page_shows():
    for example in "".join(blocks("console")).split("$ ")[1:]:
        command, _, shown = example.partition("\n")
        assert subprocess.check_output(command, shell=True, text=True) == shown

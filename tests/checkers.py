"""mypy and pyright, run in a user's folder. Each gives its messages by the number of the line."""

import json
import re
import shutil
import sys

import pytest

from .installed import run


def wrong_lines(program):
    lines = enumerate(program.splitlines(), 1)
    return {number for number, line in lines if line.endswith("# wrong")}


def mypy_errors(python, file):
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python]
    report = run(*mypy, file.name, cwd=file.parent, status=1)
    errors = re.findall(r"^(.+?):(\d+): error: (.*)", report, re.MULTILINE)
    assert {name for name, _, _ in errors} == {file.name}, report
    return {int(line): message for _, line, message in errors}


def pyright_errors(python, file):
    if not shutil.which("node"):
        pytest.skip("pyright needs Node.js")
    pyright = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", python]
    no_update_check = {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    report = run(*pyright, file.name, cwd=file.parent, env=no_update_check, status=1)
    problems = json.loads(report)["generalDiagnostics"]
    return {each["range"]["start"]["line"] + 1: each["message"] for each in problems}

"""The tutorial's project, installed beside our wheel, and called as its reader would."""

import asyncio
import json
import os
import re
import subprocess

import httpx
import mcp
import pytest

from .installed import CHECKOUT, install, programs, run

EXAMPLE = CHECKOUT / "examples" / "memo"


@pytest.fixture(scope="module")
def memo(tmp_path_factory):
    folder = programs(tmp_path_factory)
    install(folder, EXAMPLE)
    return folder / "memo"


@pytest.fixture
def url(memo, tmp_path):
    command = [memo, "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().removeprefix("listening on ").strip()
        finally:
            server.terminate()


def test_a_note_added_on_each_transport_is_found_on_each(memo, url, tmp_path):
    in_python = (
        "from majordomus import Registry; from memo import REGISTRY, notes;"
        "registry = Registry.load(REGISTRY);"
        "registry.call(notes.add, notes.AddInput('from Python'));"
        "print(*(note.id for note in registry.call(notes.search, notes.SearchInput()).notes))"
    )

    async def over_mcp():
        async with mcp.Client(f"{url}/mcp") as client:
            await client.call_tool("memo_notes_add", {"text": "from MCP"})
            found = await client.call_tool("memo_notes_search", {"text": "from"})
            return client.server_info.name, found.structured_content

    run(memo, "notes", "add", "from the shell", cwd=tmp_path)
    httpx.post(f"{url}/api/v1/notes/add", json={"text": "from HTTP"}).raise_for_status()
    assert run(memo.with_name("python"), "-c", in_python, cwd=tmp_path) == "3 2 1\n"
    expected = {
        "notes": [
            {"id": 4, "text": "from MCP"},
            {"id": 3, "text": "from Python"},
            {"id": 2, "text": "from HTTP"},
            {"id": 1, "text": "from the shell"},
        ]
    }
    assert asyncio.run(over_mcp()) == ("memo", expected)
    assert httpx.get(f"{url}/api/v1/notes/search?text=from").json() == expected
    assert json.loads(run(memo, "notes", "search", "from", "--json", cwd=tmp_path)) == expected
    assert httpx.get(f"{url}/openapi.json").json()["info"]["title"] == "memo"
    assert run(memo, "--help").startswith("Usage: memo ")


def test_the_examples_own_tests_pass(memo, tmp_path):
    pytest_alone = [memo.with_name("python"), "-m", "pytest", "-p", "no:cacheprovider"]
    quick = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    one_parity_check = ["-k", "not same_answers", EXAMPLE / "tests"]
    assert "4 passed" in run(*pytest_alone, *one_parity_check, cwd=tmp_path, env=quick)


def test_an_entry_point_serves_only_a_registry_that_names_it(memo, tmp_path):
    majordomus = memo.with_name("majordomus")
    file = tmp_path / "registry.yaml"
    file.write_text("version: 1\nname: host\nmodules: [memo]\n")
    greeting = run(majordomus, "--registry", file, "hello", "greet", "Ada", "--json")
    assert json.loads(greeting) == {"text": "Hello, Ada!"}
    run(majordomus, "hello", "greet", "Ada", status=4)


def test_the_example_is_what_the_installed_init_writes_with_one_module_more(memo, tmp_path):
    run(memo.with_name("majordomus"), "init", "memo-again", "--name", "again", cwd=tmp_path)
    project = tmp_path / "memo-again"
    for name in ("src/again/__init__.py", "src/again/hello.py", "tests/test_hello.py"):
        written = re.sub(r"\bagain\b", "memo", (project / name).read_text())
        assert written == (EXAMPLE / name.replace("again", "memo")).read_text()
    requirement = re.search(r'"majordomus @ file://(.*)"', (project / "pyproject.toml").read_text())
    assert requirement[1].endswith(".whl")
    assert os.path.exists(requirement[1])


def test_the_tutorial_shows_the_examples_module_whole():
    tutorial = (CHECKOUT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    assert (EXAMPLE / "src" / "memo" / "notes.py").read_text() in tutorial

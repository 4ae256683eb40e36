import json
import shutil
from pathlib import Path

import httpx
import pytest

from majordomus.extend import token_digest

from ..serving import serve


class Journal:
    """What the specimen's handlers noted, in whichever process they ran."""

    def __init__(self, path):
        self.path = path
        self.arguments = ("--set", f"lab.journal={path}")
        self.clear()

    def clear(self):
        self.path.write_text("")

    def events(self):
        return self.path.read_text().split()


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


@pytest.fixture(scope="session")
def depot_args(tmp_path_factory):
    """The arguments that give the program the service in depot.py."""
    folder = tmp_path_factory.mktemp("depot")
    shutil.copy(Path(__file__).with_name("depot.py"), folder / "the_depot.py")
    (folder / "registry.yaml").write_text(
        "version: 1\nname: shop\napp_version: 2.1.0\ndescription: A small shop.\n"
        "modules: [the_depot]\nsettings: {mcp: {instructions: Ask first., result_budget: 2000,\n"
        "  tools: ['depot.*', '!depot.anything', results.read]}}\n"
    )
    return ["--registry", str(folder / "registry.yaml")]


@pytest.fixture(scope="session")
def depot_server(depot_args):
    with serve(*depot_args) as server:
        yield server


@pytest.fixture(scope="session")
def shop(depot_server):
    with httpx.Client(base_url=depot_server.url, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def talker_args(tmp_path_factory):
    """The arguments for the service in talker.py. Its tokens are `ann` and `bob`."""
    folder = tmp_path_factory.mktemp("talker")
    shutil.copy(Path(__file__).with_name("talker.py"), folder / "the_talker.py")
    tokens = [{"name": name, "sha256": token_digest(name)} for name in ("ann", "bob")]
    registry = {"version": 1, "modules": ["the_talker"], "settings": {"auth": {"tokens": tokens}}}
    (folder / "registry.yaml").write_text(json.dumps(registry | {"name": "talker"}))
    return ["--registry", str(folder / "registry.yaml")]


@pytest.fixture(scope="session")
def talker_server(talker_args):
    with serve(*talker_args) as server:
        yield server


@pytest.fixture(scope="session")
def talker(talker_server):
    url, headers = f"{talker_server.url}/api/v1/talk", {"authorization": "Bearer ann"}
    with httpx.Client(base_url=url, headers=headers, timeout=60) as client:
        yield client

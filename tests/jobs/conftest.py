import pytest

from majordomus import Registry

from ..serving import serve
from .mill import REGISTRY, mill


@pytest.fixture
def registry(tmp_path):
    with Registry([mill], root=tmp_path, settings={"jobs.concurrency": 2}) as registry:
        yield registry


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """With no store. Its `root` is where its jobs write."""
    root = tmp_path_factory.mktemp("mill")
    with serve("-C", root, "--registry", REGISTRY, "--set", "jobs.shutdown_seconds=0") as server:
        server.root = root
        yield server

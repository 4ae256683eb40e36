import pytest

from majordomus import Registry
from majordomus.extend import token_digest

from ...serving import running
from ..depot import depot
from .studio import studio

RIGHTS = {"all": {}, "painter": {"capabilities": ["studio.mix"]}}


@pytest.fixture(scope="package")
def local():
    tokens = [{"name": name, "sha256": token_digest(name), **each} for name, each in RIGHTS.items()]
    settings = {"auth.tokens": tokens, "limits.body_bytes": 1_000_000, "http.access_log": False}
    with Registry([depot, studio], name="art", version="3.0", settings=settings) as registry:
        yield registry


@pytest.fixture(scope="package")
def url(local):
    with running(local.asgi()) as served:
        yield served


@pytest.fixture(scope="package")
def remote(url):
    with Registry.remote(url, token="all") as registry:
        yield registry

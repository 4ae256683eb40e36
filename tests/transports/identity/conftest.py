import asyncio
from contextlib import ExitStack

import httpx
import pytest

from majordomus import Registry

from .desk import desk
from .issuer import AUDIENCE, Issuer, new_key


@pytest.fixture(scope="package")
def keys():
    return [new_key() for _ in range(2)]


@pytest.fixture
def issuer(keys, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with Issuer(keys[0]) as running:
        yield running


class Service:
    """A registry's app in this process, on one loop."""

    def __init__(self, registry, runner, root_path=""):
        self.registry, self.run = registry, runner.run
        transport = httpx.ASGITransport(registry.asgi(), root_path=root_path)
        self.http = httpx.AsyncClient(transport=transport, base_url="http://localhost")

    def send(self, path, token=None, method="GET", headers=(), **options):
        headers = {"authorization": f"Bearer {token}", **dict(headers)} if token else headers
        return self.http.request(method, path, headers=headers, **options)

    def ask(self, *arguments, **options):
        return self.run(self.send(*arguments, **options))

    def mcp(self, token, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.ask("/mcp", token, "POST", json=message)


@pytest.fixture
def service():
    with ExitStack() as opened:
        runner = opened.enter_context(asyncio.Runner())

        def start(settings, modules=(desk,), **options):
            registry = opened.enter_context(Registry(modules, name="desk", settings=settings))
            return Service(registry, runner, **options)

        yield start


@pytest.fixture
def oidc(issuer):
    """Settings that grant the issuer's users the desk."""
    granted = {"issuer": issuer.url, "audience": AUDIENCE, "capabilities": ["desk.*"]}
    return lambda **more: {"auth.oidc": granted | more}

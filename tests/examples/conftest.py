"""examples/shop, with a database of its own for each test."""

from contextlib import ExitStack
from functools import partial

import pytest

from majordomus import Caller, Registry

from ..installed import CHECKOUT
from ..serving import running

SHOP = CHECKOUT / "examples" / "shop"


@pytest.fixture
def registry(tmp_path):
    settings = {"items.database": tmp_path / "shop.db"}
    with Registry.load(SHOP / "registry.yaml", settings=settings) as loaded:
        yield loaded


@pytest.fixture
def service(registry):
    """The declaring module, which the registry has imported."""
    from shop import service

    return service


@pytest.fixture(params=["local", "remote"])
def sign_in(request, registry):
    """From a new user's name to a function that calls as that user."""
    if request.param == "local":
        yield lambda name: partial(registry.call, caller=Caller(name))
        return
    with running(registry.asgi()) as url, Registry.remote(url) as guest, ExitStack() as users:

        def remotely(name):
            token = guest.call("items.sign_up", {"name": name})["token"]
            return users.enter_context(Registry.remote(url, token=token)).call

        yield remotely

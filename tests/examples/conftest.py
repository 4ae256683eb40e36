"""examples/shop, with a database of its own for each test."""

from functools import partial

import pytest

from majordomus import Caller, Registry

from ..installed import CHECKOUT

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


@pytest.fixture
def sign_in(registry):
    """From a new user's name to a function that calls as that user."""
    return lambda name: partial(registry.call, caller=Caller(name))

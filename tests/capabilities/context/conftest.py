import pytest

from majordomus import Registry
from majordomus.capabilities.context import context


@pytest.fixture(scope="session")
def registry():
    with Registry([context], name="test") as registry:
        yield registry

import pytest

from ...serving import serve
from .provider import running_provider

WINDOW = ["--set", "context.models.small.context_tokens=2048"]


@pytest.fixture(scope="package")
def _provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def provider(_provider):
    _provider.reset()
    return _provider


@pytest.fixture(scope="package")
def gateway(_provider):
    reserving = "context.models.reserving={context_tokens: 2048, mode: output_reserve}"
    with serve(*WINDOW, "--set", reserving, "--set", f"gateway.upstream={_provider.url}") as server:
        yield server

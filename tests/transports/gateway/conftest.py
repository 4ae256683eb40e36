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
    strict = "context.models.strict.context_tokens=8000"
    corrected = "context.models.corrected.context_tokens=2048"
    settings = [reserving, strict, corrected, f"gateway.upstream={_provider.url}"]
    with serve(*WINDOW, *(f"--set={each}" for each in settings)) as server:
        yield server

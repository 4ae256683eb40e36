import pytest

from majordomus import Registry

from .mill import mill


@pytest.fixture
def registry(tmp_path):
    with Registry([mill], root=tmp_path, settings={"jobs.concurrency": 2}) as registry:
        yield registry

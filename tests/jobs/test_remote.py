"""Jobs through `Registry.remote`."""

import asyncio

import pytest

from majordomus import Conflict, File, InvalidInput, NotFound, Registry

from .mill import delegate, fail, grind, label


@pytest.fixture
def remote(server):
    with Registry.remote(server.url, token="secret-of-ann") as registry:
        yield registry


def test_a_job_is_awaited_or_started_and_found_again(remote):
    assert remote.call(grind).sacks == ["sack 0"]
    job = remote.start(grind, {"sacks": 2}, idempotency_key="remote")
    assert job.result().sacks == ["sack 0", "sack 1"]
    assert remote.start(grind, {"sacks": 2}, idempotency_key="remote").id == job.id
    assert remote.job(job.id).result()["sacks"] == ["sack 0", "sack 1"]
    labelled = remote.start(label, {"text": File("a", None, b"a")}).result()
    assert labelled == File("label.bin", None, b"\xffa")


def test_a_job_fails_or_is_cancelled_as_a_local_one(remote):
    with pytest.raises(NotFound, match="no grain"):
        remote.start(fail, {"how": "known"}).result()
    with pytest.raises(InvalidInput, match="is no job"):
        remote.start(delegate)

    async def cancel():
        job = await remote.ajob((await remote.astart(grind, {"seconds": 60})).id)
        await job.acancel()
        await job.aresult()

    with pytest.raises(Conflict):
        asyncio.run(cancel())

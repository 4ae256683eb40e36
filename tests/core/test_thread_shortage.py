"""A system that refuses to start threads for a while."""

import asyncio
import subprocess
import threading
from contextlib import contextmanager

import httpx
import pytest

from majordomus import Module, Registry, Unavailable

work = Module("work")


@work.query(http=True)
def plain() -> int:
    return 1


@work.query(http=True)
async def delegating() -> int:
    return await asyncio.to_thread(int, "1")


@contextmanager
def no_threads():
    def refuse(_):
        raise RuntimeError("can't start new thread")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        yield


@pytest.mark.parametrize("path", ["/api/v1/work/plain", "/api/v1/work/delegating", "/metrics"])
def test_a_request_is_503_and_then_it_recovers(path):
    async def asking():
        transport = httpx.ASGITransport(Registry([work]).asgi())
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            with no_threads():
                refused = [await http.get(path) for _ in range(20)]
            return refused, await asyncio.wait_for(http.get(path), 20)

    refused, later = asyncio.run(asking())
    assert {(each.status_code, each.headers["retry-after"]) for each in refused} == {(503, "1")}
    assert later.status_code == 200


def test_a_sync_call_of_an_async_handler_is_unavailable_and_then_it_recovers():
    with Registry([work]) as registry:
        with no_threads(), pytest.raises(Unavailable, match="refuses to start a thread"):
            registry.call("work.delegating")
        assert registry.call("work.delegating") == 1


def test_pack_does_its_work_on_the_threads_that_it_gets(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text(f"the text of {name}\n")
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    with Registry.load(root=tmp_path) as registry:
        with no_threads():
            alone = registry.call("pack.plan")
        assert alone == registry.call("pack.plan")

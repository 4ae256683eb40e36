"""The direct call, shared state, and the cache policy."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from majordomus import (
    Cache,
    CallContext,
    InternalError,
    InvalidInput,
    Module,
    NotFound,
    Refused,
    Registry,
    Unavailable,
)

from ..serving import eventually


class Ask(msgspec.Struct):
    n: int = 0
    labels: set[int] = set()


class Answer(msgspec.Struct):
    items: list[int]


class Service:
    """A `def` and an `async def` query that count their runs, and wait for `gate`."""

    def __init__(self, lifespan=None, settings=None, **options):
        self.runs = 0
        self.gate = threading.Event()
        self.gate.set()
        module = Module("m")
        if lifespan:
            module.lifespan(lifespan)

        @module.query(**options)
        def plain(request: Ask, call: CallContext) -> Answer:
            self.runs += 1
            while not self.gate.wait(0.005):
                call.check_cancelled()
            return self.answer(request, call)

        @module.query(**options)
        async def awaited(request: Ask, call: CallContext) -> Answer:
            self.runs += 1
            while not self.gate.is_set():
                await asyncio.sleep(0.005)
            return self.answer(request, call)

        self.plain = plain
        self.registry = Registry([module], settings=settings)

    def answer(self, request, call):
        if request.n < 0:
            raise Refused("negative")
        return Answer([request.n, *(call.state or ())])


both = pytest.mark.parametrize("name", ["m.plain", "m.awaited"])


def test_a_declaration_and_its_struct_make_a_typed_call():
    service = Service()
    assert service.registry.call(service.plain, Ask(3)) == Answer([3])
    with pytest.raises(InvalidInput, match="n: expected an integer"):
        service.registry.call(service.plain, Ask("3"))
    with pytest.raises(NotFound, match=r"did you mean 'm\.plain'"):
        service.registry.call("m.plane")


def test_call_inside_a_loop_names_acall():
    async def inside():
        Service().registry.call("m.awaited")

    with pytest.raises(RuntimeError, match="acall"):
        asyncio.run(inside())


@both
@pytest.mark.parametrize("is_async", [False, True], ids=["def-lifespan", "async-lifespan"])
def test_state_opens_once_and_closes_with_the_registry(name, is_async):
    events = []

    def opener():
        events.append("open")
        yield [7]
        events.append("close")

    async def async_opener():
        for state in opener():
            yield state

    registry = Service(async_opener if is_async else opener).registry
    with registry, ThreadPoolExecutor() as pool:
        assert list(pool.map(registry.call, [name] * 4)) == [Answer([0, 7])] * 4
    assert events == ["open", "close"]

    async def again():
        async with registry:
            return await asyncio.gather(*(registry.acall(name) for _ in range(4)))

    assert asyncio.run(again()) == [Answer([0, 7])] * 4
    assert events == ["open", "close"] * 2


def test_a_lifespan_that_fails_is_tried_again():
    attempts = []

    async def opener():
        attempts.append(1)
        if len(attempts) == 1:
            raise OSError("not yet")
        yield [7]

    with Service(opener).registry as registry:
        with pytest.raises(InternalError, match="OSError"):
            registry.call("m.awaited")
        assert registry.call("m.awaited") == Answer([0, 7])


@both
def test_a_call_past_its_time_is_unavailable_and_frees_its_place(name):
    service = Service(settings={"limits.call_seconds": 0.05, "limits.calls_under_way": 1})
    service.gate.clear()
    for _ in range(2):
        with pytest.raises(Unavailable, match=r"limit of 0\.05 s"):
            service.registry.call(name)


@both
def test_the_cache_goes_by_canonical_input_and_is_bounded(name):
    service = Service(cache=Cache(max_entries=2, ttl=600))
    call = service.registry.call
    call(name, {"labels": [0, 8]}).items.append("changed by the caller")
    assert call(name, {"n": 0.0, "labels": [8, 0]}) == Answer([0])
    assert service.runs == 1
    for value in ({"n": 1}, {"n": 2}, {"labels": [0, 8]}):
        call(name, value)
    [counted] = service.registry.call("perf.counters").counters[:1]
    assert (counted.calls, counted.handler_runs, counted.hits, counted.misses) == (5, 4, 1, 4)


def test_a_cached_result_expires():
    service = Service(cache=Cache(max_entries=2, ttl=0.02))
    eventually(lambda: service.registry.call("m.plain") and service.runs > 1)


@both
def test_an_error_is_never_cached(name):
    service = Service(cache=Cache(max_entries=2, ttl=600))
    for _ in range(2):
        with pytest.raises(Refused):
            service.registry.call(name, {"n": -1})
    assert service.runs == 2


@both
@pytest.mark.parametrize(("cancel_first", "runs"), [(False, 1), (True, 2)])
def test_equal_calls_under_way_run_once_and_outlive_the_first_caller(name, cancel_first, runs):
    service = Service(cache=Cache(max_entries=2, ttl=600))
    service.gate.clear()

    async def together():
        first = asyncio.create_task(service.registry.acall(name))
        await asyncio.to_thread(eventually, lambda: service.runs)
        others = [asyncio.create_task(service.registry.acall(name)) for _ in range(5)]
        await asyncio.sleep(0.05)
        if cancel_first:
            first.cancel()
            await asyncio.to_thread(eventually, lambda: service.runs == 2)
        service.gate.set()
        return await asyncio.gather(*others)

    assert asyncio.run(together()) == [Answer([0])] * 5
    assert service.runs == runs


def test_async_handlers_run_on_the_loop_that_opened_their_state():
    module = Module("m")

    @module.lifespan
    async def opened_on():
        yield asyncio.get_running_loop()

    @module.query
    async def inner(call: CallContext) -> bool:
        return call.state is asyncio.get_running_loop()

    @module.query
    def outer(call: CallContext) -> bool:
        return call.registry.call(inner)

    async def served(registry):
        return [await registry.acall(each) for each in (inner, outer, inner)]

    with Registry([module]) as registry:
        assert asyncio.run(served(registry)) == [True] * 3
        assert registry.call(inner)
        assert asyncio.run(served(registry)) == [True] * 3

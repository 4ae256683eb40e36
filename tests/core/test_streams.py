"""A handler that yields its items."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Annotated

import pytest

from majordomus import (
    Cache,
    CallContext,
    InternalError,
    InvalidInput,
    Module,
    Refused,
    Registry,
    RegistryError,
    TooLarge,
    Use,
)
from majordomus.extend import LOCAL_USER, Invocation

from ..serving import eventually

events, made = [], []
m = Module("m")


@m.middleware
def audit(call, request):
    try:
        events.append(("result", (yield)))
    finally:
        events.append("middleware ends")


def cursor():
    try:
        yield
    finally:
        events.append("cursor closes")


@m.query
def plain(
    _: Annotated[None, Use(cursor)], last: int | None = None, then: str = ""
) -> Iterator[int]:
    try:
        for number in itertools.islice(itertools.count(1), last):
            made.append(number)
            yield number
        if then == "fail":
            raise Refused("no more")
        if then:
            yield then
    finally:
        events.append("handler ends")


@m.query
async def awaited(
    _: Annotated[None, Use(cursor)], last: int | None = None, then: str = ""
) -> AsyncIterator[int]:
    items = plain(None, last, then)
    try:
        for item in items:
            yield item
    finally:
        items.close()


@m.query
def single(call: CallContext) -> int:
    return 1


both = pytest.mark.parametrize("handler", [plain, awaited])


@pytest.fixture
def registry():
    events.clear()
    made.clear()
    with Registry([m], settings={"limits.body_bytes": 10_000}) as registry:
        yield registry


@pytest.fixture(params=["stream", "astream"])
def read(request, registry):
    """Hands each item to `use`, until that says that it has enough."""

    def read(handler, input, use):
        async def aread():
            async with aclosing(registry.astream(handler, input)) as items:
                async for item in items:
                    if await asyncio.to_thread(use, item) if item == 1 else use(item):
                        break
            await asyncio.to_thread(eventually, lambda: "middleware ends" in events)

        if request.param == "astream":
            asyncio.run(aread())
            return
        items = registry.stream(handler, input)
        any(map(use, items))
        items.close()

    return read


@both
def test_the_items_come_in_order_and_all_around_them_ends_when_they_do(read, handler):
    got = []
    read(handler, {"last": 1000}, got.append)
    assert got == list(range(1, 1001))
    assert events == ["handler ends", "cursor closes", ("result", None), "middleware ends"]


@both
def test_it_keeps_pace_with_its_reader_and_stops_when_that_leaves(read, handler):
    read(handler, {}, lambda item: item == 2000)
    assert 2000 <= len(made) <= 2000 + 2 * 256
    assert events == ["handler ends", "cursor closes", "middleware ends"]


@both
@pytest.mark.parametrize(("then", "error"), [("fail", Refused), ("text", InternalError)])
def test_an_error_or_a_wrong_item_follows_the_items_before_it(read, handler, then, error):
    got = []
    with pytest.raises(error):
        read(handler, {"last": 3, "then": then}, got.append)
    assert got == [1, 2, 3]


@both
def test_a_call_gives_the_list_with_progress_and_within_a_limit(registry, handler):
    assert registry.call(handler, {"last": 3}) == [1, 2, 3]
    assert handler.output.schema() == {"type": "array", "items": {"type": "integer"}}
    seen = []
    reply = registry.invoke(
        Invocation(handler.id, {"last": 2}, "q", LOCAL_USER, events=seen.append)
    )
    assert (reply.body, [each.done for each in seen]) == (b"[1,2]", [1, 2])
    assert registry.call_within(20, handler, {"last": 5000}).value == list(range(1, 10))
    with pytest.raises(TooLarge, match="read them as a stream"):
        registry.invoke(Invocation(handler.id, {}, "q", LOCAL_USER))


def test_only_a_stream_can_be_streamed(registry):
    with pytest.raises(InvalidInput, match="is no stream"):
        list(registry.stream(single))


def test_a_middleware_cannot_replace_a_stream():
    def replace(call, request):
        yield
        return [0]

    with pytest.raises(InternalError, match="cannot replace"):
        Registry([m], middleware=[replace]).call(plain, {"last": 1})


def test_a_stream_that_is_cached_or_not_annotated_as_one_is_a_fault():
    module = Module("x")
    module.query(cache=Cache(1, 1))(plain.handler)

    @module.query
    def listed() -> list[int]:
        yield 1

    with pytest.raises(RegistryError, match=r"(?s)never cached.*Iterator\[YourItem\]"):
        Registry([module])


def test_closing_the_registry_lets_an_abandoned_handler_clean_up():
    module, steps = Module("slow"), []

    @module.query()
    async def ticks() -> AsyncIterator[int]:
        """One item, and then nothing."""
        try:
            yield 1
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            steps.append("cleaned up")

    with Registry([module]) as registry:
        abandoned = registry.stream(ticks)
        assert next(abandoned) == 1
    assert steps == ["cleaned up"]
    abandoned.close()

"""A user's middleware, in each pairing of `def` and `async def`, for sync and async callers."""

import asyncio
import threading
from contextvars import ContextVar

import msgspec
import pytest

from majordomus import (
    Cache,
    CallContext,
    Caller,
    Forbidden,
    InternalError,
    InvalidInput,
    Module,
    Refused,
    Registry,
    RegistryError,
)

TENANT = ContextVar("tenant", default="")


class Ask(msgspec.Struct):
    n: int = 1


class Answer(msgspec.Struct):
    n: float
    tenant: str = ""


def as_async(middleware):
    """The same middleware as an async generator, which yields what the other returns."""

    async def twin(call, request):
        await asyncio.sleep(0)
        inner = middleware(call, request)
        try:
            next(inner)
            try:
                result = yield
            except Exception as error:
                inner.throw(error)
            else:
                inner.send(result)
        except StopIteration as end:
            yield end.value

    return twin


@pytest.fixture(params=[f"{m}-{h}-{c}" for m in "da" for h in "da" for c in "da"])
def call(request):
    """`d` is sync and `a` async: for the middleware, the handler and the caller."""
    middleware_is, handler_is, caller_is = request.param.split("-")
    registries = []

    def call(middleware, input=None, caller=None, times=1, **options):
        module = Module("m")
        module.middleware(as_async(middleware) if middleware_is == "a" else middleware)

        def plain(request: Ask) -> Answer:
            return Answer(1 / request.n, TENANT.get())

        async def awaited(request: Ask) -> Answer:
            return plain(request)

        divide = module.query(name="divide", **options)(awaited if handler_is == "a" else plain)
        registries.append(registry := Registry([module]))
        if caller_is == "a":
            calls = (registry.acall(divide, input, caller=caller) for _ in range(times))
            return [asyncio.run(each) for each in calls][-1]
        return [registry.call(divide, input, caller=caller) for _ in range(times)][-1]

    yield call
    for registry in registries:
        registry.close()


def test_it_sees_each_checked_call_even_from_the_cache_and_none_that_was_refused(call):
    seen = []

    def audit(call, request):
        result = yield
        seen.append((call.caller.name, call.capability.id, request, result))

    assert call(audit, {"n": 2}, Caller("bob"), 2, cache=Cache(1, 60)) == Answer(0.5)
    with pytest.raises(InvalidInput):
        call(audit, {"n": "two"})
    with pytest.raises(Forbidden):
        call(audit, caller=Caller("eve", capabilities=()))
    assert seen == [("bob", "m.divide", Ask(2), Answer(0.5))] * 2


def test_it_can_refuse(call):
    def refuse(call, request):
        if request.n == 0:
            raise Refused("not by zero")
        yield

    with pytest.raises(Refused, match="not by zero"):
        call(refuse, {"n": 0})


def test_it_sees_the_handlers_own_error_and_can_answer_in_its_place(call):
    def recover(call, request):
        try:
            yield
        except ZeroDivisionError:
            return Answer(0)

    assert call(recover, {"n": 0}) == Answer(0)


def test_an_error_that_it_only_looks_at_goes_on(call):
    seen = []

    def look(call, request):
        try:
            yield
        except ZeroDivisionError as error:
            seen.append(str(error))

    with pytest.raises(InternalError, match="ZeroDivisionError"):
        call(look, {"n": 0})
    assert seen == ["division by zero"]


def test_a_result_that_it_replaces_or_changes_is_checked_against_the_type(call):
    def replace(call, request):
        yield
        return {"n": 1}

    def change(call, request):
        (yield).n = "many"

    for middleware, cause in ((replace, "expected Answer, got dict"), (change, "at n")):
        with pytest.raises(InternalError, match=cause):
            call(middleware)


def test_the_handler_sees_a_context_variable_that_it_sets(call):
    def scope(call, request):
        token = TENANT.set("acme")
        yield
        TENANT.reset(token)

    assert call(scope).tenant == "acme"


def test_the_registrys_wraps_the_modules_and_a_def_one_shares_its_handlers_thread():
    events = []

    def named(name):
        def middleware(call, request):
            events.append((name, threading.current_thread().name))
            yield
            events.append((name, "after"))

        return middleware

    module = Module("m")
    module.middleware(named("first"))
    module.middleware(named("second"))

    @module.query
    def show(call: CallContext) -> int:
        return 1

    asyncio.run(Registry([module], middleware=[named("all")]).acall(show))
    order = ["all", "first", "second"]
    assert events == [(n, "m.show") for n in order] + [(n, "after") for n in reversed(order)]


def test_one_that_returns_before_its_yield_answers_for_the_handler():
    module = Module("m")

    @module.middleware
    def shortcut(call, request):
        if request.n == 0:
            return Answer(0)
        yield

    @module.query
    def divide(request: Ask) -> Answer:
        return Answer(1 / request.n)

    assert [Registry([module]).call(divide, Ask(n)).n for n in (0, 4)] == [0, 0.25]


def test_a_faulty_one_is_a_fault_of_the_load(tmp_path):
    (tmp_path / "guards.py").write_text("def plain(call, request): ...\ndef lone(call): yield\n")
    names = "[guards.plain, guards.lone, guards.plane, absent.record, record]"
    (tmp_path / "r.yaml").write_text(f"version: 1\nname: x\nmodules: []\nmiddleware: {names}\n")
    with pytest.raises(RegistryError) as caught:
        Registry.load(tmp_path / "r.yaml")
    causes = ["did you mean 'plain'", "was not found", "MODULE.FUNCTION", "`yield`", "two param"]
    assert all(cause in fault for cause, fault in zip(causes, caught.value.faults, strict=True))

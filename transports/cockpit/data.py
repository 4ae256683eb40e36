"""What the page asks the server for. Each answer holds only what its caller may use."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from majordomus import Capability, NotFound, Registry
from majordomus._call import Caller
from majordomus._description import describe, summarise
from majordomus._errors import unknown
from majordomus._matrix import coverage, targets_of
from majordomus._registry import service_of

from ..http.exchange import Endpoint, Exchange
from .calling import calling_of
from .saved_run import saved_run_of

_HEADERS = [("cache-control", "no-store")]


def data_endpoints(registry: Registry) -> list[Endpoint]:
    answers = {
        "/cockpit/catalog.json": _catalog,
        "/cockpit/capabilities/{id}": _capability,
        "/cockpit/benchmarks.json": _benchmarks,
    }
    return [
        Endpoint("GET", path, partial(_send, registry, answer)) for path, answer in answers.items()
    ]


async def _send(
    registry: Registry, answer: Callable[[Registry, Exchange], object], exchange: Exchange
) -> None:
    # A large registry, or a slow disk, must not hold up the calls on the loop.
    value = await asyncio.to_thread(answer, registry, exchange)
    await exchange.respond(200, msgspec.json.encode(value), "application/json", _HEADERS)


def _usable(registry: Registry, caller: Caller) -> dict[str, Capability[Any, Any]]:
    return {id: each for id, each in registry.capabilities.items() if caller.may_use(each)}


def _catalog(registry: Registry, exchange: Exchange) -> object:
    usable = _usable(registry, exchange.caller).values()
    modules = {each.module.id: each.module.description for each in usable}
    return {
        "name": registry.name,
        "caller": exchange.caller.name,
        "needs_token": _needs_token(registry),
        "transports": registry.transports,
        "modules": [{"id": id, "description": text} for id, text in modules.items()],
        "capabilities": [summarise(registry, each) for each in usable],
    }


def _needs_token(registry: Registry) -> bool:
    auth = service_of(registry).settings["auth"]
    return auth.token is not None or bool(auth.tokens)


def _capability(registry: Registry, exchange: Exchange) -> object:
    usable = _usable(registry, exchange.caller)
    id = exchange.path_values[0]
    if id not in usable:
        raise NotFound(unknown("capability", id, usable))
    return {
        **msgspec.structs.asdict(describe(registry, usable[id])),
        "runs": usable[id].runs,
        "calling": calling_of(registry, usable[id]),
    }


def _benchmarks(registry: Registry, exchange: Exchange) -> object:
    usable = _usable(registry, exchange.caller)
    return {
        "coverage": coverage(registry, exchange.caller),
        "targets": [target for each in usable.values() for target in targets_of(registry, each)],
        "fingerprint": registry.fingerprint,
        "saved": saved_run_of(registry, usable),
    }

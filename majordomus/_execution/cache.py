"""The cache's step. Equal calls under way share one run of the handler."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from .._call.invocation import Reply
from .._declaration.capability import Cache
from .._errors import CapabilityError
from .._stores.interfaces import Store
from .._types.outputs import sort_sets
from .digests import digest_of, plain
from .execution import Execution, Proceed

T = TypeVar("T")

_MAX_BYTES = 256 * 1024 * 1024

# The leader's body, or the error that it met. None: it was cancelled, so another must lead.
Flight = Future[bytes | Exception | None]


class ResultCache:
    def __init__(self, capability_id: str, policy: Cache, store: Store, scope: list[Any]) -> None:
        """`scope` is what every key holds besides the id, the input and the caller."""
        name = f"cache:{capability_id}"
        self._ttl = policy.ttl
        self._cache = store.cache(name, max_entries=policy.max_entries, max_bytes=_MAX_BYTES)
        self._blocks = store.shared
        self._scope = digest_of([capability_id, *scope])
        self._flights: dict[str, Flight] = {}
        self._lock = threading.Lock()

    async def step(self, proceed: Proceed, execution: Execution) -> Reply:
        key = self._key(execution)
        while True:
            own: Flight = Future()
            with self._lock:
                flight = self._flights.setdefault(key, own)
            if flight is own:
                return await self._lead(key, flight, proceed, execution)
            outcome = await execution.driver.join(flight, execution.call._deadline)
            if isinstance(outcome, Exception):
                raise outcome
            if reply := _reply(execution, outcome):
                execution.entry.count("hits")
                return reply

    async def _lead(
        self, key: str, flight: Flight, proceed: Proceed, execution: Execution
    ) -> Reply:
        outcome: bytes | Exception | None = None
        try:
            reply = _reply(execution, await self._ask(execution, self._cache.get, key))
            execution.entry.count("hits" if reply else "misses")
            if reply is None:
                reply = await proceed(execution)
                await self._ask(execution, self._cache.put, key, reply.body, self._ttl)
            outcome = reply.body
            return reply
        except Exception as error:
            outcome = None if _is_cancelled(execution) else error
            raise
        finally:
            with self._lock:
                del self._flights[key]
            flight.set_result(outcome)

    async def _ask(self, execution: Execution, method: Callable[..., T], *arguments: Any) -> T:
        if self._blocks:
            return await execution.driver.blocking(method, *arguments)
        return method(*arguments)

    def _key(self, execution: Execution) -> str:
        shape, request = execution.capability.input.shape, plain(execution.request)
        canonical = request if shape.validator else sort_sets(shape, request)
        call = execution.call
        return digest_of([self._scope, canonical, call.caller._lasting(), call._answers])


def _reply(execution: Execution, body: bytes | None) -> Reply | None:
    """Decoded anew for each caller, who may change it."""
    try:
        return None if body is None else Reply(execution.capability.output.decode(body), body)
    except ValueError:  # a shared store is not ours alone
        return None


def _is_cancelled(execution: Execution) -> bool:
    try:
        execution.call.check_cancelled()
    except CapabilityError:
        return True
    return False

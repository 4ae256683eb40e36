"""The cache policy. Equal calls under way share one run of the handler."""

import hashlib
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

import msgspec

from .._call import CallContext
from .._declaration import Cache
from .._errors import CapabilityError
from .._stores import Store
from .._types.outputs import sort_sets
from .entry import Entry
from .invocation import Reply

_MAX_BYTES = 256 * 1024 * 1024
_POLL_SECONDS = 0.05

# The leader's body, or the error that it met. None: it was cancelled, so another must lead.
Flight = Future[bytes | BaseException | None]


class ResultCache:
    def __init__(self, entry: Entry, policy: Cache, store: Store, scope: list[Any]) -> None:
        """`scope` is what every key holds besides the input and the caller."""
        name = f"cache:{entry.capability.id}"
        self._entry = entry
        self._ttl = policy.ttl
        self._shelf = store.shelf(name, max_entries=policy.max_entries, max_bytes=_MAX_BYTES)
        self._blocks = store.shared
        self._scope = msgspec.json.encode([*scope, entry.settings], enc_hook=os.fspath)
        self._flights: dict[str, Flight] = {}
        self._lock = threading.Lock()

    def through(self, request: Any, call: CallContext, handle: Callable[[], Reply]) -> Reply:
        key = self._key(request, call)
        while True:
            with self._flight(key, call) as (flight, leads):
                if leads:
                    reply = self._find(key) or self._keep(key, handle())
                    flight.set_result(reply.body)
                    return reply
            while not wait([flight], _POLL_SECONDS).done:
                call.check_cancelled()
            if shared := self._share(flight):
                return shared

    async def athrough(
        self, request: Any, call: CallContext, handle: Callable[[], Awaitable[Reply]]
    ) -> Reply:
        import asyncio

        from .lanes import off_loop

        key = self._key(request, call)
        while True:
            with self._flight(key, call) as (flight, leads):
                if leads:
                    reply = await off_loop(self._blocks, self._find, key)
                    reply = reply or await off_loop(self._blocks, self._keep, key, await handle())
                    flight.set_result(reply.body)
                    return reply
            await asyncio.shield(asyncio.wrap_future(flight))
            if shared := self._share(flight):
                return shared

    def _key(self, request: Any, call: CallContext) -> str:
        value = msgspec.json.decode(msgspec.json.encode(request))
        canonical = sort_sets(self._entry.capability.input_shape, value)
        rest = msgspec.json.encode([canonical, call.caller], order="sorted")
        return hashlib.sha256(self._scope + rest).hexdigest()

    @contextmanager
    def _flight(self, key: str, call: CallContext) -> Iterator[tuple[Flight, bool]]:
        fresh: Flight = Future()
        with self._lock:
            flight = self._flights.setdefault(key, fresh)
        failure = None
        try:
            yield flight, flight is fresh
        except Exception as error:
            failure = None if _is_cancelled(call) else error
            raise
        finally:
            if flight is fresh:
                with self._lock:
                    del self._flights[key]
                if not flight.done():
                    flight.set_result(failure)

    def _find(self, key: str) -> Reply | None:
        body = self._shelf.get(key)
        try:
            reply = None if body is None else self._reply(body)
        except msgspec.DecodeError:  # a shared store is not ours alone
            reply = None
        self._entry.count("hits" if reply else "misses")
        return reply

    def _keep(self, key: str, reply: Reply) -> Reply:
        self._shelf.put(key, reply.body, self._ttl)
        return reply

    def _share(self, flight: Flight) -> Reply | None:
        outcome = flight.result()
        if isinstance(outcome, BaseException):
            raise outcome
        if outcome is None:
            return None
        self._entry.count("hits")
        return self._reply(outcome)

    def _reply(self, body: bytes) -> Reply:
        """Decoded anew for each caller, who may change it."""
        return Reply(self._entry.codec.decode(body), body)


def _is_cancelled(call: CallContext) -> bool:
    try:
        call.check_cancelled()
    except CapabilityError:
        return True
    return False

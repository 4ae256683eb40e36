"""The one way of every call: rights, rate, input check, cache, handler, output check, budget."""

import atexit
import math
import sys
import threading
from collections.abc import Callable
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Any

import msgspec

from .._call import CallContext, Caller, timed_out
from .._config.sections import Limits
from .._declaration import Capability
from .._errors import CapabilityError, InternalError, NotFound, Refused, unknown
from .._stores import Store, open_store
from .._types.inputs import check_input
from .access import Access, authorise
from .entry import Counters, Entry
from .invocation import Invocation, Reply
from .lifespans import AsyncLifespan, Lifespan, lifespan_for

if TYPE_CHECKING:
    from .._registry import Registry
    from .._service import Service
    from .lanes import BackgroundLoop

# Told of each call: capability id, transport, `ok` or the error's code, and seconds.
Observer = Callable[[str, str, str, float], None]


class Executor:
    def __init__(self, registry: "Registry", service: "Service") -> None:
        self.service = service
        self.limits: Limits = service.settings["limits"]
        self.access = Access(service.settings["auth"], self.limits)
        self.observer: Observer | None = None
        self.logs_tracebacks = True
        # False in a process that ends with its one call, where a handle in memory is no use.
        self.outlives_call = True
        self._registry = registry
        self._entries: dict[str, Entry] = {}
        self._lifespans = {
            module.id: lifespan_for(module.opener, service.settings.get(module.id))
            for module in service.modules.values()
            if module.opener
        }
        self._background: BackgroundLoop | None = None
        self._lock = threading.RLock()

    @cached_property
    def store(self) -> Store:
        return open_store(self.service.settings["store"], self.service.blueprint.name)

    def counters(self) -> dict[str, Counters]:
        """Of each capability that this process has called."""
        return {name: entry.counters for name, entry in list(self._entries.items())}

    def find(self, capability_id: str, caller: Caller | None = None) -> Capability[Any, Any]:
        capabilities = self.service.capabilities
        if capability_id not in capabilities:
            known = [
                each.id for each in capabilities.values() if not caller or caller.may_use(each)
            ]
            raise NotFound(unknown("capability", capability_id, known))
        return capabilities[capability_id]

    def run(self, invocation: Invocation) -> Reply:
        """Call on this thread."""
        entry = self._entry(invocation)
        lifespan = self._lifespans.get(entry.capability.module.id)
        if entry.is_async:
            _refuse_inside_loop(entry)
            return self._background_loop().run(self.arun(invocation))
        started = perf_counter()
        try:
            if self.access.is_limited(invocation.caller):
                self.access.spend(invocation.caller, self.store)
            request, call = self._admit(entry, invocation)
            if isinstance(lifespan, AsyncLifespan):
                if not lifespan.is_open:
                    self._background_loop().run(lifespan.open())
                call.state = lifespan.state
            elif lifespan is not None:
                call.state = lifespan.open()
            entry.enter()
            reply = self._answer(entry, invocation, request, call)
        except Exception as error:
            raise self._failed(entry, invocation, error, started) from _cause(error)
        self._observe(entry, invocation, "ok", started)
        return reply

    async def arun(self, invocation: Invocation) -> Reply:
        """Call without holding up the loop. Cancelling the task cancels the call."""
        import asyncio

        entry = self._entry(invocation)
        started = perf_counter()
        call = None
        limit = asyncio.timeout(entry.seconds if entry.seconds < math.inf else None)
        try:
            await self.spend(invocation.caller)
            request, call = self._admit(entry, invocation)
            async with limit:
                if lifespan := self._lifespans.get(entry.capability.module.id):
                    call.state = lifespan.state if lifespan.is_open else await _open(lifespan)
                if entry.is_async:
                    answering = self._answer_async(entry, invocation, request, call)
                    if isinstance(lifespan, AsyncLifespan):
                        answering = lifespan.on_its_loop(answering)
                    reply = await answering
                else:
                    entry.enter()
                    reply = await self._submit(entry, invocation, request, call)
        except asyncio.CancelledError:
            self._observe(entry, invocation, "cancelled", started)
            raise
        except Exception as error:
            failure = timed_out(entry.seconds) if limit.expired() else error
            raise self._failed(entry, invocation, failure, started) from _cause(failure)
        finally:
            if call is not None:
                call._cancelled = True
        self._observe(entry, invocation, "ok", started)
        return reply

    async def spend(self, caller: Caller) -> None:
        """Count a request against its token's rate."""
        if self.access.is_limited(caller):
            from .lanes import off_loop

            await off_loop(self.store.shared, self.access.spend, caller, self.store)

    def close(self) -> None:
        for lifespan in reversed(self._lifespans.values()):
            if isinstance(lifespan, Lifespan):
                lifespan.close()
            elif lifespan.is_open:
                _refuse_inside_loop(None)
                self._background_loop().run(lifespan.close())
        background, self._background = self._background, None
        if background is not None:
            atexit.unregister(self.close)
            background.close()
        if "store" in vars(self):
            self.store.close()

    async def aclose(self) -> None:
        for lifespan in reversed(self._lifespans.values()):
            if isinstance(lifespan, AsyncLifespan):
                await lifespan.close()
        self.close()

    def _entry(self, invocation: Invocation) -> Entry:
        if entry := self._entries.get(invocation.capability_id):
            return entry
        capability = self.find(invocation.capability_id, invocation.caller)
        with self._lock:
            entry = Entry(capability, self.service.settings.get(capability.module.id), self.limits)
            if capability.cache:
                from .cache import ResultCache

                scope = [capability.id, self._registry.fingerprint, self.service.root]
                entry.cache = ResultCache(entry, capability.cache, self.store, scope)
            return self._entries.setdefault(capability.id, entry)

    def _admit(self, entry: Entry, invocation: Invocation) -> tuple[Any, CallContext]:
        capability, caller = entry.capability, invocation.caller
        authorise(caller, capability)
        if not capability.runs:
            raise Refused(f"{capability.id} is {capability.stability}: it is listed, and never run")
        request = check_input(
            capability.signature.input,
            capability.input_shape,
            invocation.input() if callable(invocation.input) else invocation.input,
            self.limits.json_depth,
        )
        context = entry.settings, caller, entry.seconds, invocation.progress, invocation.budget
        return request, CallContext(self._registry, *context)

    def _submit(self, entry: Entry, invocation: Invocation, request: Any, call: CallContext) -> Any:
        if entry.lane is None:
            from .lanes import Lane

            entry.lane = Lane(entry.capability.id, self.limits.threads)
        return entry.lane.submit(self._answer, entry, invocation, request, call)

    def _answer(
        self, entry: Entry, invocation: Invocation, request: Any, call: CallContext
    ) -> Reply:
        def handle() -> Reply:
            result = entry.handle(request, call)
            return Reply(result, entry.codec.encode(result))

        try:
            call.check_cancelled()
            reply = entry.cache.through(request, call, handle) if entry.cache else handle()
            return self._fit(entry, invocation, reply) if _may_be_over(invocation, reply) else reply
        except (KeyboardInterrupt, CapabilityError):
            raise
        except BaseException as error:  # such as sys.exit, or a panic in an extension
            raise self._internal(entry, error) from error
        finally:
            entry.leave()

    async def _answer_async(
        self, entry: Entry, invocation: Invocation, request: Any, call: CallContext
    ) -> Reply:
        async def handle() -> Reply:
            result = await entry.handle(request, call)
            return Reply(result, entry.codec.encode(result))

        entry.enter()
        try:
            reply = await (entry.cache.athrough(request, call, handle) if entry.cache else handle())
            if _may_be_over(invocation, reply):
                from .lanes import off_loop

                return await off_loop(True, self._fit, entry, invocation, reply)
            return reply
        except SystemExit as error:
            raise self._internal(entry, error) from error
        finally:
            entry.leave()

    def _fit(self, entry: Entry, invocation: Invocation, reply: Reply) -> Reply:
        from .._budget import fit_reply

        return fit_reply(self, entry, invocation, reply)

    def _failed(
        self, entry: Entry, invocation: Invocation, error: Exception, started: float
    ) -> CapabilityError:
        failure = error if isinstance(error, CapabilityError) else self._internal(entry, error)
        if failure.data is not None:
            failure.data = msgspec.json.decode(msgspec.json.encode(failure.data, enc_hook=str))
        entry.count("errors")
        self._observe(entry, invocation, failure.code, started)
        return failure

    def _internal(self, entry: Entry, error: BaseException) -> InternalError:
        """It names only the kind of the exception, whose text may hold anything."""
        if self.logs_tracebacks:
            import logging

            logging.getLogger("majordomus").error("%s failed", entry.capability.id, exc_info=error)
        return InternalError(
            f"{entry.capability.id} failed with {type(error).__name__}",
            remedy="the traceback is in the log; on the command line, add --verbose",
        )

    def _observe(self, entry: Entry, invocation: Invocation, outcome: str, started: float) -> None:
        entry.count("calls")
        if self.observer is not None:
            seconds = perf_counter() - started
            self.observer(entry.capability.id, invocation.transport, outcome, seconds)

    def _background_loop(self) -> "BackgroundLoop":
        from .lanes import BackgroundLoop

        with self._lock:
            if self._background is None:
                self._background = BackgroundLoop()
                atexit.register(self.close)  # for a registry that nobody closes
            return self._background


def _may_be_over(invocation: Invocation, reply: Reply) -> bool:
    """A token is at least a byte, so a short result needs no count."""
    return 0 < invocation.budget < len(reply.body)


def _cause(error: Exception) -> BaseException | None:
    return error.__cause__ if isinstance(error, CapabilityError) else error


async def _open(lifespan: Lifespan | AsyncLifespan) -> Any:
    from .lanes import off_loop

    if isinstance(lifespan, AsyncLifespan):
        return await lifespan.open()
    return await off_loop(True, lifespan.open)


def _refuse_inside_loop(entry: Entry | None) -> None:
    asyncio = sys.modules.get("asyncio")
    if asyncio is None or asyncio._get_running_loop() is None:
        return
    if entry is None:
        raise RuntimeError("an event loop is running here; use `await registry.aclose()`")
    raise RuntimeError(
        f"{entry.capability.id} is async, and an event loop is running here; "
        "use `await registry.acall(...)`"
    )

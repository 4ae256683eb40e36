"""One capability, made ready to run on its first call."""

import inspect
import threading
from typing import TYPE_CHECKING, Any

import msgspec

from .._call import CallContext
from .._config.sections import Limits
from .._declaration import Capability
from .._errors import Unavailable
from .._types.outputs import OutputCodec

if TYPE_CHECKING:
    from .cache import ResultCache
    from .lanes import Lane


class Counters(msgspec.Struct):
    calls: int = 0
    errors: int = 0
    handler_runs: int = 0
    hits: int = 0
    misses: int = 0


class Entry:
    """The limit on calls under way, like the threads, is each capability's own, so that a slow
    one cannot starve a cheap one."""

    def __init__(self, capability: Capability[Any, Any], settings: Any, limits: Limits) -> None:
        signature = capability.signature
        self.capability = capability
        self.settings = settings
        self.is_async = inspect.iscoroutinefunction(capability.handler)
        self.seconds = capability.options.get("timeout", limits.call_seconds)
        self.codec = OutputCodec(capability.id, signature.output, capability.output_shape)
        self.counters = Counters()
        self.cache: ResultCache | None = None
        self.lane: Lane | None = None
        self._parameters = signature.parameters
        self._most = limits.calls_under_way
        self._under_way = 0
        self._lock = threading.Lock()

    def handle(self, request: Any, call: CallContext) -> Any:
        self.count("handler_runs")
        arguments = [request if role == "input" else call for role in self._parameters]
        return self.capability.handler(*arguments)

    def count(self, name: str) -> None:
        with self._lock:
            setattr(self.counters, name, getattr(self.counters, name) + 1)

    def enter(self) -> None:
        with self._lock:
            if self._under_way >= self._most:
                raise Unavailable(
                    f"{self.capability.id} is busy: {self._most} calls are under way",
                    remedy="try again shortly, or raise the setting limits.calls_under_way",
                    data={"retry_after": 1},
                )
            self._under_way += 1

    def leave(self) -> None:
        with self._lock:
            self._under_way -= 1

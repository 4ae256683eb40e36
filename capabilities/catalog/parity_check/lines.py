"""Open connections to a registry's transports, each made when it is first needed."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue
from time import perf_counter
from typing import Any

from majordomus import CapabilityError, Client, Registry

from ..reports import Outcome

CRASH = "crash"
_MOST_CONNECTIONS = 8


class Line:
    """One transport. No client is promised to be thread-safe, so each has one call at a time."""

    def __init__(self, registry: Registry, transport: str, stack: ExitStack) -> None:
        self.transport = transport
        self._registry = registry
        self._stack = stack
        self._idle: SimpleQueue[Client] = SimpleQueue()
        self._connections = 0
        self._connect_seconds = self._call_seconds = 0.0
        self._connect()

    def ask(self, capability_id: str, input: Mapping[str, Any], answers: dict[str, Any]) -> Outcome:
        client = self._idle.get()
        started = perf_counter()
        try:
            return Outcome(
                self.transport, result=client.call_with_answers(capability_id, input, answers)
            )
        except CapabilityError as error:
            return Outcome(self.transport, error=error.code, detail=error.detail)
        except Exception as error:
            return Outcome(self.transport, error=CRASH, detail=f"{type(error).__name__}: {error}")
        finally:
            self._call_seconds = perf_counter() - started
            self._idle.put(client)

    def ask_each(
        self, capability_id: str, inputs: Sequence[Mapping[str, Any]], answers: dict[str, Any]
    ) -> list[Outcome]:
        with ThreadPoolExecutor(self._connections) as pool:
            return list(pool.map(lambda input: self.ask(capability_id, input, answers), inputs))

    def widen(self) -> None:
        """Where a call costs more than a connection, as a process does, use every core."""
        while self._call_seconds > self._connect_seconds and self._connections < _cores():
            self._connect()

    def _connect(self) -> None:
        started = perf_counter()
        self._idle.put(self._stack.enter_context(self._registry.connect(self.transport)))
        self._connect_seconds = perf_counter() - started
        self._connections += 1


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min(len(affinity(0)) if affinity else os.cpu_count() or 1, _MOST_CONNECTIONS)

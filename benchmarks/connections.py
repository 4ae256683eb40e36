"""The clients of one run: each transport starts on first use, and all stop together."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from majordomus import Case, Client, Registry
from majordomus.extend import Loader, to_json

from .signals import unwinding_on_signals


class Connections:
    def __init__(self, registry: Registry, stack: ExitStack) -> None:
        self.registry = registry
        self._stack = stack
        self._clients: dict[str, Client | Exception] = {}

    def is_open(self, transport: str) -> bool:
        return isinstance(self._clients.get(transport), Client)

    def client(self, transport: str) -> Client:
        """A transport that did not start is not tried again: each of its targets gets the error."""
        if transport not in self._clients:
            try:
                connection = self.registry.connect(transport)
                self._clients[transport] = self._stack.enter_context(connection)
            except Exception as error:
                self._clients[transport] = error
        client = self._clients[transport]
        if isinstance(client, Exception):
            raise client
        return client

    def call_of(
        self, transport: str, capability_id: str, input: dict[str, Any], case: Case
    ) -> Callable[[], Any]:
        """What is timed, for a case whose input has been staged."""
        client = self.client(transport)
        if not case.answers:
            return partial(client.call, capability_id, input)
        return partial(client.call_with_answers, capability_id, input, to_json(dict(case.answers)))


@contextmanager
def connections(registry: Registry) -> Iterator[Connections]:
    with unwinding_on_signals(), Loader.of(registry).for_children() as shared, ExitStack() as stack:
        # A failure is in the report. Its traceback shows only where a log has been set up.
        log, quiet = logging.getLogger("majordomus"), logging.NullHandler()
        log.addHandler(quiet)
        stack.callback(log.removeHandler, quiet)
        yield Connections(shared, stack)

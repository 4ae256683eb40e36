"""The clients of one run: each transport starts on first use, and all stop together."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from majordomus import Client, Registry
from majordomus.extend import Loader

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


@contextmanager
def connections(registry: Registry) -> Iterator[Connections]:
    with unwinding_on_signals(), Loader.of(registry).for_children() as shared, ExitStack() as stack:
        # A failure is in the report. Its traceback shows only where a log has been set up.
        log, quiet = logging.getLogger("majordomus"), logging.NullHandler()
        log.addHandler(quiet)
        stack.callback(log.removeHandler, quiet)
        yield Connections(shared, stack)

"""The clients of one run: each transport starts on first use, and all stop together."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from majordomus import Client, Registry
from majordomus._registry import executor_of
from majordomus._rehearsal import rehearsal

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
    with unwinding_on_signals(), rehearsal(registry) as rehearsed, ExitStack() as stack:
        executor_of(rehearsed).logs_tracebacks = executor_of(registry).logs_tracebacks
        yield Connections(rehearsed, stack)

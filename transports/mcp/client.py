"""A client for MCP: a child on stdio. It speaks bare JSON-RPC, so that a benchmark times the
server, and not the SDK's client."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec

from majordomus import Client, InternalError, Registry, __version__
from majordomus.extend import Loader, error_from_json

from ..children import Child, child, exposure_on
from .arguments import STRICT
from .results import value_of

_HANDSHAKE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "majordomus", "version": __version__},
}


@contextmanager
def connect(registry: Registry) -> Iterator[Client]:
    settings = {"mcp": {"result_budget": 0}}
    with Loader.of(registry).launch(settings) as start, child(start, "mcp") as server:
        yield McpClient(registry, server)


class McpClient(Client):
    def __init__(self, registry: Registry, server: Child) -> None:
        self._registry = registry
        self._server = server
        self._ids = itertools.count(1)
        self._request("initialize", _HANDSHAKE)
        self._send({"method": "notifications/initialized"})

    def call(self, capability_id: str, input: Mapping[str, Any]) -> Any:
        name = exposure_on(self._registry, capability_id, "mcp").address
        params = {"name": name, "arguments": input, "_meta": {STRICT: True}}
        result = self._request("tools/call", params)
        if result.get("isError"):
            raise error_from_json(msgspec.json.decode(result["content"][0]["text"]))
        return value_of(result, self._registry.capabilities[capability_id].output_shape)

    def probes(self) -> Mapping[str, Callable[[], object]]:
        return {"tools/list": lambda: self._request("tools/list", {})}

    def _request(self, method: str, params: Mapping[str, Any]) -> Any:
        self._send({"id": next(self._ids), "method": method, "params": params})
        while line := self._server.stdout.readline():
            message = msgspec.json.decode(line)
            if "result" in message:
                return message["result"]
            if error := message.get("error"):
                ours = isinstance(error.get("data"), dict) and "code" in error["data"]
                raise error_from_json(error["data"]) if ours else InternalError(error["message"])
        raise self._server.failure()

    def _send(self, message: dict[str, Any]) -> None:
        try:
            self._server.stdin.write(msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n")
            self._server.stdin.flush()
        except OSError:
            raise self._server.failure() from None

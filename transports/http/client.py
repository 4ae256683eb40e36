"""A client for HTTP: a `serve` child on loopback, and one connection that is kept alive."""

import http.client
import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from majordomus import Client, Registry, Unavailable
from majordomus.extend import LOCAL_USER, Loader, error_from_json, token_digest

from ..children import child, exposure_on
from ..web import JSON, PROBLEM
from .routes import ELSEWHERE, WHOLE_INPUT, Route, header_fields

_READY = "listening on http://127.0.0.1:"
_HEADER_VALUE = "[!-~]([ -~]{0,1000}[!-~])?"


@contextmanager
def connect(registry: Registry) -> Iterator[Client]:
    token = secrets.token_urlsafe(32)
    settings = {
        "auth": {
            "tokens": [{"name": LOCAL_USER.name, "sha256": token_digest(token), "local": True}]
        },
        "http": {"access_log": False, "shutdown_seconds": 1},
    }
    with (
        Loader.of(registry).launch(settings) as start,
        child(start, "serve", "--port", "0", "--attached") as server,
    ):
        port = int(server.wait_for(_READY))
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            client = HttpClient(registry, connection, token)
            client.request("GET", "/healthz")
            yield client


class HttpClient(Client):
    def __init__(self, registry: Registry, connection: http.client.HTTPConnection, token: str):
        self._registry = registry
        self._connection = connection
        self._headers = {"authorization": f"Bearer {token}", "content-type": JSON}

    def call(self, capability_id: str, input: Mapping[str, Any]) -> Any:
        """Each field goes in its natural place, if that place can say its value."""
        route = Route.of(exposure_on(self._registry, capability_id, "http"))
        capability = self._registry.capabilities[capability_id]
        fields = capability.input_shape.fields
        path, rest = route.path, dict(input)
        for name in route.parameters:
            texts = fields[name].to_texts(rest[name]) if name in rest else None
            fits = texts and texts[0] not in ("", ".", "..", ELSEWHERE)
            segment = _escaped(texts[0]) if texts and fits else ELSEWHERE
            path = path.replace(f"{{{name}}}", segment)
            if fits:
                del rest[name]
        headers = {}
        for header, field in header_fields(capability).items():
            texts = field.to_texts(rest[field.name]) if field.name in rest else None
            if texts and re.fullmatch(_HEADER_VALUE, texts[0]):
                headers[header] = texts[0]
                del rest[field.name]
        if route.has_body:
            body = msgspec.json.encode(rest)
            return msgspec.json.decode(self.request(route.method, path, body, headers))
        query = []
        for name in [name for name in rest if name in fields and name not in route.parameters]:
            if texts := fields[name].to_texts(rest[name]):
                query += [(name, text) for text in texts]
                del rest[name]
        if rest:
            query.append((WHOLE_INPUT, msgspec.json.encode(rest).decode()))
        target = f"{path}?{urlencode(query)}" if query else path
        return msgspec.json.decode(self.request(route.method, target, None, headers))

    def probes(self) -> Mapping[str, Callable[[], object]]:
        return {"/openapi.json": lambda: self.request("GET", "/openapi.json")}

    def request(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        try:
            response = self._send(method, target, body, {**self._headers, **(headers or {})})
            content = response.read()
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            raise Unavailable(f"the HTTP server did not answer: {type(error).__name__}") from error
        if response.getheader("content-type") == PROBLEM:
            raise error_from_json(msgspec.json.decode(content))
        if response.status != http.HTTPStatus.OK:
            raise Unavailable(f"the HTTP server answered {response.status}")
        return content

    def _send(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str]
    ) -> http.client.HTTPResponse:
        was_open = self._connection.sock is not None
        try:
            self._connection.request(method, target, body, headers)
            return self._connection.getresponse()
        except ConnectionError:
            if not was_open:
                raise
            self._connection.close()  # the server had closed it as idle
            return self._send(method, target, body, headers)


def _escaped(text: str) -> str:
    """With its first byte escaped too, so that a fixed route of the same name cannot take it."""
    first, *others = text.encode()
    return f"%{first:02X}{quote(bytes(others), safe='')}"

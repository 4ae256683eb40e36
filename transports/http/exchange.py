"""One request and its answer, as an endpoint sees them."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from http import HTTPStatus
from typing import Any

import msgspec

from majordomus import Caller, CapabilityError, InvalidInput
from majordomus._call import ANONYMOUS
from majordomus._errors import error_to_json

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = Iterable[tuple[str, str]]

JSON = "application/json"
PROBLEM = "application/problem+json"
STATUSES = {
    "invalid_input": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "too_large": 413,
    "refused": 422,
    "rate_limited": 429,
    "internal": 500,
    "unavailable": 503,
}


class ProtocolError(InvalidInput):
    """Invalid input for which HTTP has a status of its own."""

    def __init__(self, status: int, detail: str, remedy: str, headers: Headers = ()) -> None:
        super().__init__(detail, remedy=remedy)
        self.status = status
        self.headers = list(headers)


class Exchange:
    __slots__ = (
        "_headers",
        "_send",
        "caller",
        "content",
        "ended",
        "path_values",
        "receive",
        "request_id",
        "scope",
        "status",
    )

    def __init__(self, scope: Message, receive: Receive, send: Send) -> None:
        self.scope = scope
        self.receive = receive
        self.caller: Caller = ANONYMOUS
        self.request_id = ""
        self.path_values: list[str] = []
        self.content = b""
        self.status = 0
        self.ended = False
        self._send = send
        self._headers: dict[bytes, bytes] = dict(scope["headers"])
        if len(self._headers) < len(scope["headers"]):
            self._headers = _joined(scope["headers"])

    def header(self, name: str) -> str | None:
        """By its name in lower case. A repeated header's values are joined with commas."""
        value = self._headers.get(name.encode())
        return None if value is None else value.decode("latin-1")

    async def body(self) -> bytes:
        return self.content

    async def send(self, message: Message) -> None:
        """The ASGI `send`, which adds what every answer carries."""
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [
                *message.get("headers", ()),
                (b"x-request-id", self.request_id.encode()),
                (b"x-content-type-options", b"nosniff"),
            ]
        elif not message.get("more_body"):
            self.ended = True
        await self._send(message)

    async def start(self, status: int, headers: Headers) -> None:
        encoded = [(name.encode(), value.encode("latin-1", "replace")) for name, value in headers]
        await self.send({"type": "http.response.start", "status": status, "headers": encoded})

    async def write(self, chunk: bytes) -> None:
        await self.send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def end(self, chunk: bytes = b"") -> None:
        await self.send({"type": "http.response.body", "body": chunk})

    async def respond(
        self, status: int, body: bytes, content_type: str, headers: Headers = ()
    ) -> None:
        own = [("content-type", content_type), ("content-length", str(len(body)))]
        await self.start(status, [*own, *headers])
        await self.end(body)


class Endpoint(msgspec.Struct, frozen=True):
    """A `public` endpoint needs no token. `fail` answers an error in place of `answer_problem`."""

    method: str
    path: str
    handle: Callable[[Exchange], Awaitable[None]]
    public: bool = False
    fail: Callable[[Exchange, CapabilityError], Awaitable[None]] | None = None


def status_of(error: CapabilityError) -> int:
    return error.status if isinstance(error, ProtocolError) else STATUSES.get(error.code, 500)


def headers_of(error: CapabilityError) -> list[tuple[str, str]]:
    headers = list(error.headers) if isinstance(error, ProtocolError) else []
    if error.code == "unauthenticated":
        headers.append(("www-authenticate", "Bearer"))
    if isinstance(wait := (error.data or {}).get("retry_after"), int):
        headers.append(("retry-after", str(wait)))
    return headers


async def answer_problem(exchange: Exchange, error: CapabilityError) -> None:
    """RFC 9457."""
    status = status_of(error)
    problem = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    body = msgspec.json.encode(problem | error_to_json(error))
    await exchange.respond(status, body, PROBLEM, headers_of(error))


def _joined(headers: Iterable[tuple[bytes, bytes]]) -> dict[bytes, bytes]:
    joined: dict[bytes, bytes] = {}
    for name, value in headers:
        joined[name] = joined[name] + b", " + value if name in joined else value
    return joined

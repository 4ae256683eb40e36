"""What every request passes before its endpoint runs: Host, Origin, token, type and size."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from majordomus import Forbidden, Registry, TooLarge
from majordomus._registry import executor_of, service_of

from .exchange import JSON, Exchange, ProtocolError

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::([0-9]{1,5}))?")
_HOST_REMEDY = "if the name is yours, add it to the setting http.allowed_hosts"


class ClientLeft(Exception):
    pass


class Edge:
    def __init__(self, registry: Registry) -> None:
        executor = executor_of(registry)
        self._access = executor.access
        self._body_bytes = executor.limits.body_bytes
        names = service_of(registry).settings["http"].allowed_hosts
        bare = [name.lower().rpartition("://")[2].rstrip("/") for name in names]
        self._allowed = [_split(name)[0] or name for name in bare]

    def check_source(self, exchange: Exchange) -> None:
        """Keep out a page in the user's browser, whether it calls us by our name or its own."""
        host, port = _split(exchange.header("host") or "")
        if host not in _LOOPBACK and not self._is_allowed(host):
            own_address = (exchange.scope.get("server") or ("",))[0]
            if not host or host != own_address or not re.fullmatch("[0-9.]+|.*:.*", host):
                raise Forbidden("the Host header names a foreign host", remedy=_HOST_REMEDY)
        origin = exchange.header("origin")
        if origin is None:
            site = exchange.header("sec-fetch-site")
            if site == "cross-site" and exchange.header("sec-fetch-mode") != "navigate":
                raise Forbidden("the request comes from a foreign page", remedy=_HOST_REMEDY)
            return
        name, origin_port = _split(origin.partition("://")[2])
        same_host = name == host or (name in _LOOPBACK and host in _LOOPBACK)
        if not (same_host and origin_port == port) and not self._is_named(name):
            raise Forbidden("the Origin header names a foreign page", remedy=_HOST_REMEDY)

    def authenticate(self, exchange: Exchange) -> None:
        if self._access.requires_token:
            scheme, _, token = (exchange.header("authorization") or "").partition(" ")
            bearer = token.strip() if scheme.lower() == "bearer" else None
            exchange.caller = self._access.identify(bearer)

    async def read_body(self, exchange: Exchange) -> None:
        content_type = exchange.header("content-type")
        if content_type is not None and content_type.partition(";")[0].strip().lower() != JSON:
            raise _not_json()
        declared = exchange.header("content-length") or ""
        if declared.isdecimal() and int(declared[:20]) > self._body_bytes:
            raise self._too_large()
        chunks, size = [], 0
        while True:
            message = await exchange.receive()
            if message["type"] == "http.disconnect":
                raise ClientLeft
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            if size > self._body_bytes:
                raise self._too_large()
            if not message.get("more_body"):
                break
        if size and content_type is None:
            raise _not_json()
        exchange.content = b"".join(chunks)

    def _is_allowed(self, host: str) -> bool:
        return bool(host) and any(fnmatchcase(host, pattern) for pattern in self._allowed)

    def _is_named(self, origin: str) -> bool:
        """A wildcard admits any name for this server, but not any page as its caller."""
        return origin in self._allowed and origin not in _LOOPBACK

    def _too_large(self) -> TooLarge:
        return TooLarge(
            f"the body is over the limit of {self._body_bytes:,} bytes",
            remedy="send less, or raise the setting limits.body_bytes",
        )


@lru_cache(maxsize=64)
def _split(authority: str) -> tuple[str, str | None]:
    match = _AUTHORITY.fullmatch(authority.lower())
    return (match[1] or match[2], match[3]) if match else ("", None)


def _not_json() -> ProtocolError:
    return ProtocolError(415, "the body must be JSON", f"send `Content-Type: {JSON}`")

"""What every request passes before its endpoint runs: Host, Origin, token, type and size."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from http import HTTPStatus

from litestar.datastructures import Headers
from litestar.exceptions import ClientException, InternalServerException

from majordomus import Caller, CapabilityError, Forbidden, InvalidInput, TooLarge
from majordomus.extend import Runtime

from .disconnects import ClientDisconnected
from .endpoint import Endpoint, WebRequest, header

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::([0-9]{1,5}))?")
_HOST_REMEDY = "if the name is yours, add it to the setting http.allowed_hosts"


class Guard:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        names = runtime.settings["http"].allowed_hosts
        bare = [name.lower().rpartition("://")[2].rstrip("/") for name in names]
        self._allowed = [_split(name)[0] or name for name in bare]

    async def identify(self, headers: Headers) -> tuple[Caller | None, CapabilityError | None]:
        """The scope's `user`, or else its `auth`: the refusal, which a public route ignores."""
        scheme, _, token = (header(headers, "authorization") or "").partition(" ")
        bearer = token.strip() if scheme.lower() == "bearer" else None
        try:
            return await self._runtime.identify(bearer), None
        except CapabilityError as refusal:
            return None, refusal

    async def identify_by(self, request: WebRequest, name: str) -> None:
        """If `Authorization` named no caller, take the token from this header."""
        if request.auth is not None and (token := header(request.headers, name)):
            try:
                request.scope["user"] = await self._runtime.identify(token.strip())
                request.scope["auth"] = None
            except CapabilityError as refusal:
                request.scope["auth"] = refusal

    def check(self, request: WebRequest, *, public: bool) -> None:
        self._check_source(request)
        if request.auth is not None and not public:
            raise request.auth

    async def read_body(self, request: WebRequest, endpoint: Endpoint) -> None:
        try:
            await endpoint.read(request)
        except InternalServerException:
            raise ClientDisconnected from None
        except ClientException as error:
            is_long = error.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            raise (self._too_large() if is_long else InvalidInput(error.detail)) from None

    def _check_source(self, request: WebRequest) -> None:
        """Keep out a page in the user's browser, whether it calls us by our name or its own."""
        headers = request.headers
        host, port = _split(header(headers, "host") or "")
        if host not in _LOOPBACK and not self._is_allowed(host):
            own_address = (request.scope.get("server") or ("",))[0]
            if not host or host != own_address or not re.fullmatch("[0-9.]+|.*:.*", host):
                raise Forbidden("the Host header names a foreign host", remedy=_HOST_REMEDY)
        origin = header(headers, "origin")
        if origin is None:
            site = header(headers, "sec-fetch-site")
            if site == "cross-site" and header(headers, "sec-fetch-mode") != "navigate":
                raise Forbidden("the request comes from a foreign page", remedy=_HOST_REMEDY)
            return
        name, origin_port = _split(origin.partition("://")[2])
        same_host = name == host or (name in _LOOPBACK and host in _LOOPBACK)
        if not (same_host and origin_port == port) and not self._is_named(name):
            raise Forbidden("the Origin header names a foreign page", remedy=_HOST_REMEDY)

    def _is_allowed(self, host: str) -> bool:
        return bool(host) and any(fnmatchcase(host, pattern) for pattern in self._allowed)

    def _is_named(self, origin: str) -> bool:
        """A wildcard admits any name for this server, but not any page as its caller."""
        return origin in self._allowed and origin not in _LOOPBACK

    def _too_large(self) -> TooLarge:
        most = self._runtime.settings["limits"].body_bytes
        return TooLarge(
            f"the body is over the limit of {most:,} bytes",
            remedy="send less, or raise the setting limits.body_bytes",
        )


@lru_cache(maxsize=64)
def _split(authority: str) -> tuple[str, str | None]:
    match = _AUTHORITY.fullmatch(authority.lower())
    return (match[1] or match[2], match[3]) if match else ("", None)

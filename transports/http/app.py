"""The ASGI app. litestar routes; the edge guards; an endpoint answers."""

import asyncio
import logging
import re
from contextlib import AsyncExitStack
from itertools import zip_longest
from time import perf_counter
from typing import Any
from urllib.parse import quote

from litestar import Litestar, asgi
from litestar.exceptions import HTTPException

from majordomus import CapabilityError, InternalError, NotFound, Registry, Unavailable
from majordomus._registry import service_of

from .departures import Departures
from .edge import ClientLeft, Edge
from .endpoints import all_endpoints
from .exchange import Endpoint, Exchange, Message, ProtocolError, Receive, Send, answer_problem
from .logs import REQUEST_ID, log_request, request_id_for
from .metrics import Metrics

_log = logging.getLogger("majordomus")

_EXCHANGE = "majordomus.exchange"
_BODY_METHODS = ("POST", "PUT", "PATCH")
_CLIENT_LEFT = 499


class App:
    """A `standalone` app is the whole of its process, and not mounted in another."""

    def __init__(self, registry: Registry, *, standalone: bool = False) -> None:
        self._standalone = standalone
        self._edge = Edge(registry)
        self._departures = Departures()
        self._metrics = Metrics(registry)
        self._logs_requests = standalone and service_of(registry).settings["http"].access_log
        self._closing = AsyncExitStack()
        self._closing.push_async_callback(registry.aclose)
        by_path: dict[str, dict[str, Endpoint]] = {}
        for endpoint in all_endpoints(registry, self._metrics, self._closing):
            by_path.setdefault(_numbered(endpoint.path), {})[endpoint.method] = endpoint
        self._with_parameters = {path: each for path, each in by_path.items() if "{" in path}
        self._litestar = Litestar(
            [self._route(path, endpoints) for path, endpoints in by_path.items()],
            openapi_config=None,
            logging_config=None,
        )

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        started = perf_counter()
        exchange = Exchange(scope, receive, send)
        exchange.request_id = request_id_for(exchange)
        token = REQUEST_ID.set(exchange.request_id)
        routed: Any = {
            **scope,
            "path": _own_path(scope),
            "root_path": "",
            # With a method, litestar cannot find the path parameters of an ASGI route.
            "method": None,
            "headers": (),  # the edge checks the Host, and more strictly
            "state": {},
            "litestar_app": self._litestar,
            _EXCHANGE: exchange,
        }
        try:
            await self._litestar.asgi_router(routed, receive, send)  # type: ignore[arg-type]
        except HTTPException:
            await self._serve(self._others({}, routed["path"], exchange), exchange)
        finally:
            if self._logs_requests:
                log_request(exchange, perf_counter() - started)
            REQUEST_ID.reset(token)

    def _route(self, path: str, endpoints: dict[str, Endpoint]) -> Any:
        """One handler for each path, so that `Allow` is complete."""
        if "GET" in endpoints:
            endpoints["HEAD"] = endpoints["GET"]

        async def handle(scope: Any, receive: Any, send: Any) -> None:
            exchange = scope[_EXCHANGE]
            exchange.path_values = list(scope["path_params"].values())
            has_method = exchange.scope["method"] in endpoints
            found = endpoints if has_method else self._others(endpoints, scope["path"], exchange)
            await self._serve(found, exchange)

        return asgi(path, name=path, copy_scope=False)(handle)

    def _others(
        self, found: dict[str, Endpoint], path: str, exchange: Exchange
    ) -> dict[str, Endpoint]:
        """litestar follows a fixed segment and never turns back, so `GET /notes/all` alone would
        hide `DELETE /notes/{id}` for the note `all`."""
        segments = path.rstrip("/").split("/")
        for template, endpoints in self._with_parameters.items():
            pairs = list(zip_longest(template.split("/"), segments, fillvalue=""))[1:]
            if all(given and (part == given or "{" in part) for part, given in pairs):
                if exchange.scope["method"] in endpoints:
                    exchange.path_values = [given for part, given in pairs if "{" in part]
                    return endpoints
                found = endpoints | found
        return found

    async def _serve(self, endpoints: dict[str, Endpoint], exchange: Exchange) -> None:
        method = exchange.scope["method"]
        endpoint = endpoints.get(method)
        admitted = False
        try:
            self._edge.check_source(exchange)
            if endpoint is None or not endpoint.public:
                self._edge.authenticate(exchange)
            if endpoints and method in _BODY_METHODS:
                await self._edge.read_body(exchange)
            if endpoint is None:
                raise _no_endpoint(method, endpoints)
            admitted = True
            await self._departures.run(endpoint, exchange)
        except ClientLeft:
            exchange.status = exchange.status or _CLIENT_LEFT
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, asyncio.CancelledError) and not self._standalone:
                raise
            failure = error if isinstance(error, CapabilityError) else _unexpected(error)
            if not admitted:
                self._metrics.refused(failure.code)
            if not exchange.status:
                await ((endpoint and endpoint.fail) or answer_problem)(exchange, failure)

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        while (await receive())["type"] == "lifespan.startup":
            await send({"type": "lifespan.startup.complete"})
        await self._closing.aclose()
        await send({"type": "lifespan.shutdown.complete"})


def _own_path(scope: Message) -> str:
    """The path below our mount, still escaped, so that `%2F` in a parameter is no separator."""
    raw, path, root = scope.get("raw_path"), scope["path"], scope.get("root_path", "")
    own: str = raw.decode("latin-1").partition("?")[0] if raw else quote(path)
    if not root and own == path:
        return own
    # Hosts differ: some leave their prefix in `path`, and name it in `root_path`; some strip it.
    if root and f"{path}/".startswith(f"{root.rstrip('/')}/"):
        path = path[len(root.rstrip("/")) :]
    segments = own.rstrip("/").split("/")
    depth = path.rstrip("/").count("/") - own.lower().count("%2f")
    return "/" + "/".join(segments[len(segments) - depth :])


def _numbered(path: str) -> str:
    numbers = iter(range(len(path)))
    return re.sub(r"\{[^}]*\}", lambda _: f"{{p{next(numbers)}:str}}", path)


def _no_endpoint(method: str, endpoints: dict[str, Endpoint]) -> CapabilityError:
    if not endpoints:
        return NotFound("no such route", remedy="/openapi.json lists the routes")
    allowed = ", ".join(sorted(endpoints))
    return ProtocolError(405, f"this route has no {method}", f"use {allowed}", [("allow", allowed)])


def _unexpected(error: BaseException) -> CapabilityError:
    if isinstance(error, asyncio.CancelledError):
        return Unavailable(
            "the server stopped before the call was done",
            remedy="call again; http.shutdown_seconds says how long a server waits",
        )
    _log.error("a request failed", exc_info=error)
    return InternalError("the request failed", remedy="the traceback is in the server's log")

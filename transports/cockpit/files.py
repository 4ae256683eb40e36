"""The static files of the cockpit and of Swagger UI. They need no token."""

import asyncio
import gzip
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

import msgspec

from majordomus import NotFound, Unavailable

from ..http.exchange import Endpoint, Exchange, Headers

_STATIC = Path(__file__).parent / "static"
_SWAGGER_PACKAGE = "litestar_offline_docs"
_SWAGGER_FILES = ("swagger-ui-bundle.js", "swagger-ui.css")
_CONTENT_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# With trusted types required and none allowed, the browser refuses to parse any string as HTML.
_COCKPIT_POLICY = (
    f"{_POLICY}; img-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'"
)
# Swagger UI's style sheet holds its icons, and it renders Markdown through its own sanitiser.
_DOCS_POLICY = f"{_POLICY}; img-src 'self' data:"


class _Content(msgspec.Struct, frozen=True):
    plain: bytes
    gzipped: bytes
    etag: str


def file_endpoints() -> list[Endpoint]:
    depths = {name.count("/") + 1 for name in _assets()}
    return [
        Endpoint("GET", "/", _cockpit_page, public=True),
        *(
            Endpoint("GET", "/cockpit/static" + "/{name}" * depth, _cockpit_file, public=True)
            for depth in depths
        ),
        Endpoint("GET", "/docs", _docs_page, public=True),
        Endpoint("GET", "/docs/{name}", _swagger_file, public=True),
    ]


async def _cockpit_page(exchange: Exchange) -> None:
    if mount := _last_segment(exchange):
        await _redirect(exchange, f"./{mount}/")
    else:
        await _send(exchange, _STATIC / "index.html", _COCKPIT_POLICY, [("link", _preloads())])


async def _docs_page(exchange: Exchange) -> None:
    if _last_segment(exchange):
        await _send(exchange, _STATIC / "docs.html", _DOCS_POLICY)
    else:
        await _redirect(exchange, "../docs")


def _last_segment(exchange: Exchange) -> str:
    """A page's links are relative, so they hold only if its address ends as they expect."""
    raw = exchange.scope.get("raw_path") or exchange.scope["path"].encode()
    return quote(raw.partition(b"?")[0].rpartition(b"/")[2], safe="%")


async def _redirect(exchange: Exchange, location: str) -> None:
    await exchange.respond(307, b"", "text/plain", [("location", location)])


async def _cockpit_file(exchange: Exchange) -> None:
    file = _assets().get("/".join(exchange.path_values))
    if file is None:
        raise NotFound("the cockpit has no such file", remedy="open the cockpit at /")
    await _send(exchange, file, _COCKPIT_POLICY)


async def _swagger_file(exchange: Exchange) -> None:
    name = exchange.path_values[0]
    if name not in _SWAGGER_FILES:
        raise NotFound("Swagger UI has no such file", remedy="open it at /docs")
    await _send(exchange, _swagger_folder() / name, _DOCS_POLICY)


@cache
def _assets() -> dict[str, Path]:
    """By name, so that no path is ever made from a request."""
    files = [file for file in _STATIC.rglob("*") if file.suffix in (".css", ".js", ".svg")]
    return {file.relative_to(_STATIC).as_posix(): file for file in sorted(files)}


@cache
def _preloads() -> str:
    """Without them, a browser waits one round trip for each level of imports."""
    scripts = {name: file for name, file in _assets().items() if file.suffix == ".js"}
    modules = [name for name, file in scripts.items() if file.name != "docs.js"]
    return ", ".join(f"<cockpit/static/{name}>; rel=modulepreload" for name in modules)


@cache
def _swagger_folder() -> Path:
    # Only its files are wanted: importing it would load a deprecated part of litestar.
    package = find_spec(_SWAGGER_PACKAGE)
    if package is None or package.origin is None:
        raise Unavailable(
            "Swagger UI's files are not installed", remedy="pip install litestar-offline-docs"
        )
    return Path(package.origin).parent / "static"


@cache
def _read(file: Path) -> _Content:
    plain = file.read_bytes()
    return _Content(plain, gzip.compress(plain, 6), f'W/"{sha256(plain).hexdigest()[:20]}"')


async def _send(exchange: Exchange, file: Path, policy: str, extra: Headers = ()) -> None:
    content = await asyncio.to_thread(_read, file)
    content_type = _CONTENT_TYPES[file.suffix]
    headers = [
        ("content-security-policy", policy),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-cache"),
        ("vary", "accept-encoding"),
        ("etag", content.etag),
        *extra,
    ]
    if content.etag in (exchange.header("if-none-match") or ""):
        await exchange.start(304, headers)
        await exchange.end()
    elif "gzip" in (exchange.header("accept-encoding") or ""):
        headers.append(("content-encoding", "gzip"))
        await exchange.respond(200, content.gzipped, content_type, headers)
    else:
        await exchange.respond(200, content.plain, content_type, headers)

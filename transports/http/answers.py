"""A reply as a response: its status, its headers, and JSON or a download."""

import asyncio
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

import msgspec
from litestar.response.streaming import ASGIStreamingResponse

from majordomus import Capability, File
from majordomus.extend import Reply, Shape

from ..web import METADATA_HEADER
from ..web.endpoint import WebRequest, WebResponse, json_response
from .dispositions import DISPOSITION, write_disposition
from .offers import ENVELOPE
from .routes import BODILESS, CUT_HEADER, PLACEHOLDER, Route

Headers = list[tuple[str, str]]

# These describe the body as we send it, so a handler's own are left out.
_FRAMING = ("content-type", "content-length", "transfer-encoding")


def headers_of(reply: Reply) -> Headers:
    """The handler's own, and the notice of a cut."""
    return [*reply.headers] if reply.meta is None else [*reply.headers, (CUT_HEADER, reply.notice)]


def json_answer(request: WebRequest, route: Route, reply: Reply, headers: Headers) -> WebResponse:
    if route.status in BODILESS:
        return json_response(b"", route.status, encoded(headers))
    body = reply.body
    if reply.meta is not None:
        form = request.headers.get(METADATA_HEADER, "").lower()
        if form == ENVELOPE:
            body = msgspec.json.encode({"result": msgspec.Raw(body), "budget": reply.meta})
        elif form == "structured":
            body = _with_records(reply)
    return json_response(body, route.status, encoded(headers) if headers else ())


async def download(route: Route, file: File, headers: Headers) -> WebResponse:
    """As an attachment, so that a browser never runs it as a page of this server."""
    disposition = dict(headers).get(DISPOSITION, "attachment")
    if ";" not in disposition:
        disposition = write_disposition(file.name, disposition)
    others = encoded((name, value) for name, value in headers if name != DISPOSITION)
    size = await asyncio.to_thread(lambda: file.size)
    own = {"content-type": file.media_type, "content-length": str(size), DISPOSITION: disposition}
    response = ASGIStreamingResponse(iterator=file.chunks(), status_code=route.status, headers=own)
    response.headers.headers.extend(others)
    return response


def location_of(
    template: str, capability: Capability[Any, Any], reply: Reply, input: dict[str, Any], mount: str
) -> Headers:
    """Each `{name}` is a field of the result, or else of the input. A null gives no header."""
    result = None if isinstance(reply.value, File) else msgspec.json.decode(reply.body)
    defaults = {name: each.default for name, each in capability.input_shape.fields.items()}
    values = defaults | input | (result if isinstance(result, dict) else {})
    if any(
        values.get(name) in (None, msgspec.NODEFAULT) for name in re.findall(PLACEHOLDER, template)
    ):
        return []

    def fill(found: re.Match[str]) -> str:
        return quote(Shape.to_text(msgspec.to_builtins(values[found[1]])), safe="")

    location = re.sub(PLACEHOLDER, fill, template)
    return [("location", quote(mount.rstrip("/")) + location if location[0] == "/" else location)]


def encoded(headers: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [
        (name.encode(), value.encode("latin-1", "replace"))
        for name, value in headers
        if name not in _FRAMING
    ]


def _with_records(reply: Reply) -> bytes:
    """A result that is no object has no place for them, and so gets only the header."""
    value = msgspec.json.decode(reply.body)
    if not isinstance(value, dict) or not isinstance(value.get("_meta") or {}, dict):
        return reply.body
    value["_meta"] = {**(value.get("_meta") or {}), "budget": reply.meta}
    return msgspec.json.encode(value)

"""A capability's endpoint: a request to an invocation, and its reply to a response."""

import re
from typing import Any
from urllib.parse import unquote_to_bytes, urlencode

import msgspec
from litestar import Response
from litestar.datastructures import Headers

from majordomus import Capability, InvalidInput, Registry
from majordomus.extend import Budget, Invocation, Reply, parse_object

from ..web import BUDGET_HEADER, JSON, METADATA_HEADER
from ..web.endpoint import Endpoint, WebRequest, WebResponse, header, json_response, trace_of
from .routes import CUT_HEADER, ELSEWHERE, WHOLE_INPUT, Route, header_fields


def capability_endpoint(registry: Registry, capability: Capability[Any, Any]) -> Endpoint:
    route = Route.of(registry.exposures(capability)["http"])
    fields = capability.input_shape.fields
    in_headers = header_fields(capability)

    def decode(request: WebRequest, body: bytes, path: dict[str, str]) -> dict[str, Any]:
        """The body or `_input` first. A header fills a gap; the query and the path win."""
        value = parse_object(body) if body else {}
        query = _parse_query(request.scope["query_string"])
        for text in query.pop(WHOLE_INPUT, ()):
            value |= parse_object(text, field=WHOLE_INPUT)
        for name, texts in query.items():
            value[name] = fields[name].from_texts(texts) if name in fields else None
        for name, segment in path.items():
            if segment != ELSEWHERE:
                text = _text(unquote_to_bytes(segment.encode("latin-1")), name)
                value[name] = fields[name].from_texts([text])
        for name, field in in_headers.items():
            if (sent := header(request.headers, name)) is not None:
                given = field.from_texts([_text(sent.encode("latin-1"), field.name)])
                value.setdefault(field.name, capability.input.check_field(field.name, given))
        return value

    async def handle(request: WebRequest, /, **path: str) -> WebResponse:
        body, headers = await request.body() if route.has_body else b"", request.headers
        invocation = Invocation(
            capability.id,
            lambda: decode(request, body, path),
            "http",
            request.user,
            trace=trace_of(headers),
            budget=_budget(headers),
        )
        reply = await registry.ainvoke(invocation)
        if reply.meta is None:
            return json_response(reply.body)
        wants_records = headers.get(METADATA_HEADER, "").lower() == "structured"
        content = _with_records(reply) if wants_records else reply.body
        notice = reply.notice.encode("latin-1", "replace").decode("latin-1")
        return Response(content, media_type=JSON, headers={CUT_HEADER: notice})

    return Endpoint(route.method, route.path, handle)


def _parse_query(query: bytes) -> dict[str, list[str]]:
    """Strict, where litestar turns a byte that is not UTF-8 into U+FFFD in silence."""
    parsed: dict[str, list[str]] = {}
    for pair in filter(None, query.replace(b"+", b" ").split(b"&")):
        key, _, value = pair.partition(b"=")
        if b"%" in pair:
            key, value = unquote_to_bytes(key), unquote_to_bytes(value)
        name = key.decode(errors="backslashreplace")
        parsed.setdefault(name, []).append(_text(value, name))
    return parsed


def _text(data: bytes, field: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        remedy = "encode the text as UTF-8, then escape it"
        raise InvalidInput(f"{field}: not valid UTF-8", field=field, remedy=remedy) from None


def _budget(headers: Headers) -> Budget | None:
    text = header(headers, BUDGET_HEADER)
    if text is None:
        return None
    if not re.fullmatch("[0-9]{1,15}", text):
        raise InvalidInput(
            f"the header {BUDGET_HEADER} is not a whole number of tokens",
            field=BUDGET_HEADER,
            remedy="send a number such as 20000, or 0 for no budget",
        )
    name = f"the header {BUDGET_HEADER}"
    return Budget(int(text), name=name, spell=_spell) if int(text) else None


def _spell(address: str, input: Any) -> str:
    return f"{address}?{urlencode(input)}"


def _with_records(reply: Reply) -> bytes:
    """A result that is no object has no place for them, and so gets only the header."""
    value = msgspec.json.decode(reply.body)
    if not isinstance(value, dict) or not isinstance(value.get("_meta") or {}, dict):
        return reply.body
    value["_meta"] = {**(value.get("_meta") or {}), "budget": reply.meta}
    return msgspec.json.encode(value)

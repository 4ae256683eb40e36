"""A capability's endpoint: a request to an invocation, and its reply to a response."""

import re
from typing import Any
from urllib.parse import unquote_to_bytes

import msgspec

from majordomus import Capability, InvalidInput, Registry
from majordomus._execution.invocation import Invocation, Reply
from majordomus._registry import executor_of
from majordomus._types.conform import Conformer
from majordomus._types.inputs import parse_object
from majordomus._types.text import from_texts

from .exchange import JSON, Endpoint, Exchange
from .routes import (
    BUDGET_HEADER,
    CUT_HEADER,
    ELSEWHERE,
    METADATA_HEADER,
    WHOLE_INPUT,
    Route,
    header_fields,
)


def capability_endpoint(registry: Registry, capability: Capability[Any, Any]) -> Endpoint:
    executor = executor_of(registry)
    route = Route.of(registry.exposures(capability)["http"])
    fields = capability.input_shape.fields
    in_path = [fields[name] for name in route.parameters]
    in_headers = header_fields(capability)

    def decode(exchange: Exchange) -> dict[str, Any]:
        """The body or `_input` first. A header fills a gap; the query and the path win."""
        value = parse_object(exchange.content) if exchange.content else {}
        query = _parse_query(exchange.scope["query_string"])
        for text in query.pop(WHOLE_INPUT, ()):
            value |= parse_object(text, field=WHOLE_INPUT)
        for name, texts in query.items():
            value[name] = from_texts(fields[name], texts) if name in fields else None
        for field, segment in zip(in_path, exchange.path_values, strict=True):
            if segment != ELSEWHERE:
                text = _text(unquote_to_bytes(segment.encode("latin-1")), field.name)
                value[field.name] = from_texts(field, [text])
        for name, field in in_headers.items():
            if (header := exchange.header(name)) is not None:
                given = from_texts(field, [_text(header.encode("latin-1"), field.name)])
                value.setdefault(field.name, Conformer().conform(field.shape, given, (field.name,)))
        return value

    async def handle(exchange: Exchange) -> None:
        invocation = Invocation(
            capability.id,
            lambda: decode(exchange),
            "http",
            exchange.caller,
            None,
            _budget(exchange),
        )
        reply = await executor.arun(invocation)
        if reply.meta is None:
            await exchange.respond(200, reply.body, JSON)
            return
        wants_records = (exchange.header(METADATA_HEADER) or "").lower() == "structured"
        body = _with_records(reply) if wants_records else reply.body
        await exchange.respond(200, body, JSON, [(CUT_HEADER, reply.notice)])

    return Endpoint(route.method, route.path, handle)


def _parse_query(query: bytes) -> dict[str, list[str]]:
    """Strict, where `parse_qsl` turns a byte that is not UTF-8 into U+FFFD in silence."""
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


def _budget(exchange: Exchange) -> int:
    text = exchange.header(BUDGET_HEADER)
    if text is None:
        return 0
    if not re.fullmatch("[0-9]{1,15}", text):
        raise InvalidInput(
            f"the header {BUDGET_HEADER} is not a whole number of tokens",
            field=BUDGET_HEADER,
            remedy="send a number such as 20000, or 0 for no budget",
        )
    return int(text)


def _with_records(reply: Reply) -> bytes:
    """A result that is no object has no place for them, and so gets only the header."""
    value = msgspec.json.decode(reply.body)
    if not isinstance(value, dict) or not isinstance(value.get("_meta") or {}, dict):
        return reply.body
    value["_meta"] = {**(value.get("_meta") or {}), "budget": reply.meta}
    return msgspec.json.encode(value)

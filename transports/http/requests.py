"""For a client: an input as a request. Each field goes in its natural place, if that can say it."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from majordomus import Capability, Refused
from majordomus.extend import Mark

from .places import body_field, header_fields
from .routes import ELSEWHERE, WHOLE_INPUT, Route

_HEADER_VALUE = "[!-~]([ -~]{0,1000}[!-~])?"


def write_request(
    capability: Capability[Any, Any], route: Route, input: Mapping[str, Any]
) -> tuple[str, bytes | None, dict[str, str]]:
    """The path with its query, the body, and the headers."""
    fields = capability.input_shape.fields
    rest = dict(input)
    path, headers = _take_path(capability, route, rest), _take_headers(capability, rest)
    body = None
    if route.has_body and (field := body_field(capability)):
        body = msgspec.json.encode(rest.pop(field.name)) if field.name in rest else b""
    elif route.has_body:
        body, rest = msgspec.json.encode(rest), {}
    query = []
    for name in [name for name in rest if name in fields and name not in route.parameters]:
        if texts := fields[name].to_texts(rest[name]):
            query += [(name, text) for text in texts]
            del rest[name]
    if rest:
        query.append((WHOLE_INPUT, msgspec.json.encode(rest).decode()))
    return f"{path}?{urlencode(query)}" if query else path, body, headers


def _take_path(capability: Capability[Any, Any], route: Route, rest: dict[str, Any]) -> str:
    path = route.template
    for name in route.parameters:
        texts = capability.input_shape.fields[name].to_texts(rest[name]) if name in rest else None
        segment = ELSEWHERE
        if texts and texts[0] not in ("", ".", "..", ELSEWHERE):
            segment = _escaped(texts[0])
            del rest[name]
        path = path.replace(f"{{{name}}}", segment)
    return path


def _take_headers(capability: Capability[Any, Any], rest: dict[str, Any]) -> dict[str, str]:
    headers = {}
    for header, field in header_fields(capability).items():
        texts = field.to_texts(rest[field.name]) if field.name in rest else None
        if texts and re.fullmatch(_HEADER_VALUE, texts[0]):
            headers[header] = texts[0]
            del rest[field.name]
        elif Mark.HEADER_ONLY in field.shape.marks:
            unsaid = rest.pop(field.name, field.default)
            if unsaid != field.default:
                detail = f"{field.name}: only the header {header} fills it, and cannot say that"
                raise Refused(detail, field=field.name, remedy="give printable ASCII")
    return headers


def _escaped(text: str) -> str:
    """With its first byte escaped too, so that a fixed route of the same name cannot take it."""
    first, *others = text.encode()
    return f"%{first:02X}{quote(bytes(others), safe='')}"

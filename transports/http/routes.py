"""A declaration's `http=` as a route."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from majordomus import Capability, Exposure, RegistryError
from majordomus.extend import Field, LazyBindings, Mark

from ..web import BUDGET_HEADER

WHOLE_INPUT = "_input"
# In a path, this stands for a value that a path cannot say, and that the rest of the input has.
ELSEWHERE = "-"
CUT_HEADER = "x-result-cut"

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_PARAMETER = r"\{([^{}/]+)\}"
_SEGMENT = r"\{[A-Za-z_][A-Za-z0-9_-]*\}|[A-Za-z0-9_~-][A-Za-z0-9_.~-]*"
_OUR_FOLDERS = ("mcp", "openapi.json", "healthz", "metrics", "docs", "cockpit")
_OUR_PATHS = ("/v1/chat/completions", "/v1/models")
_OUR_HEADERS = ("authorization", "host", "origin", "content-type", "content-length", BUDGET_HEADER)


class Route(msgspec.Struct, frozen=True):
    method: str
    path: str

    @classmethod
    def of(cls, exposure: Exposure) -> "Route":
        return cls(*exposure.address.split(" "))

    @property
    def parameters(self) -> list[str]:
        return re.findall(_PARAMETER, self.path)

    @property
    def pattern(self) -> str:
        """The path without its parameters' names, which do not tell two routes apart."""
        return re.sub(_PARAMETER, "{}", self.path)

    @property
    def has_body(self) -> bool:
        return self.method not in ("GET", "DELETE")


def header_fields(capability: Capability[Any, Any]) -> dict[str, Field]:
    fields = capability.input_shape.fields.values()
    return {
        field.shape.marks[Mark.HEADER]: field
        for field in fields
        if Mark.HEADER in field.shape.marks
    }


def expose(capability: Capability[Any, Any], value: Any) -> Exposure:
    route = _read(capability, value)
    if faults := list(_route_faults(capability, route)):
        raise RegistryError(faults)
    bindings = LazyBindings(
        lambda: {f"header {name}": field.name for name, field in header_fields(capability).items()}
    )
    claim = f"{route.method} {route.pattern}"
    return Exposure(f"{route.method} {route.path}", claims=(claim,), bindings=bindings)


def _read(capability: Capability[Any, Any], value: Any) -> Route:
    method = "GET" if capability.kind == "query" else "POST"
    path = f"/api/v1/{capability.module.id}/{capability.name}"
    words = value.split() if isinstance(value, str) else []
    if words and words[-1].startswith("/"):
        path = words.pop()
    elif not words and value is not True:
        words = [""]
    if len(words) > 1 or (words and words[0].upper() not in _METHODS):
        methods = ", ".join(_METHODS)
        raise RegistryError([f'write True, a method ({methods}), or "GET /api/v1/your/path"'])
    return Route(words[0].upper() if words else method, path)


def _route_faults(capability: Capability[Any, Any], route: Route) -> Iterator[str]:
    if capability.kind == "command" and route.method == "GET":
        yield "a command changes something, so it cannot be on GET; use POST"
    if capability.kind == "query" and route.method not in ("GET", "POST"):
        yield f"a query only reads, so it cannot be on {route.method}; use GET or POST"
    segments = route.path.split("/")[1:]
    if not all(re.fullmatch(_SEGMENT, segment) for segment in segments):
        yield "each part of the path is letters, digits and _.~-, or one {field}"
    elif segments[0] in _OUR_FOLDERS or route.path in _OUR_PATHS or segments[0].startswith("{"):
        yield f"the path {route.path} is the server's own; choose one under /api/"


def field_faults(capability: Capability[Any, Any], route: Route) -> Iterator[str]:
    fields = capability.input_shape.fields
    for name in route.parameters:
        if name not in fields:
            yield f"the path names {{{name}}}, which is no input field. Fields: {', '.join(fields)}"
        elif not fields[name].scalar:
            yield f"a path carries only scalars, and the field {name!r} is none"
        elif route.parameters.count(name) > 1 or Mark.HEADER in fields[name].shape.marks:
            yield f"the field {name!r} is bound twice; keep one place for it"
    if WHOLE_INPUT in fields and not route.has_body:
        yield f"a query string keeps the key {WHOLE_INPUT} for itself; rename that field"
    headers = header_fields(capability)
    if len(headers) < sum(Mark.HEADER in field.shape.marks for field in fields.values()):
        yield "two fields are bound to one header; rename one"
    for name, field in headers.items():
        if not re.fullmatch("[a-z0-9-]+", name) or name in _OUR_HEADERS:
            yield f"the field {field.name!r} cannot take the header {name!r}; use x-your-name"
        elif not field.scalar:
            yield f"a header carries only scalars, and the field {field.name!r} is none"

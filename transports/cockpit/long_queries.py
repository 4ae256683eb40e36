"""A query on GET whose input is too long for a URL. A browser cannot give a GET a body."""

from functools import partial
from typing import Any

from majordomus import Capability, InvalidInput, NotFound, Registry
from majordomus.extend import Invocation, Mark, parse_object

from ..web.endpoint import Endpoint, WebRequest, WebResponse, header, json_response, trace_of

_ANSWERS_HEADER = "x-question-answers"
_STATE_HEADER = "x-question-state"


def long_query_endpoint(registry: Registry) -> Endpoint:
    return Endpoint("POST", "/cockpit/queries/{id}", partial(_answer, registry))


async def _answer(registry: Registry, request: WebRequest, id: str) -> WebResponse:
    capability = registry.capabilities.get(id)
    if not (capability and request.user.may_use(capability) and _is_on_get(registry, capability)):
        raise NotFound("no such query is on GET", remedy="/openapi.json lists the routes")
    decode = partial(_input, capability, request, await request.body())
    invocation = Invocation(id, decode, "http", request.user, trace=trace_of(request.headers))
    if answers := _header_text(request, _ANSWERS_HEADER):
        invocation.answers = parse_object(answers, field=_ANSWERS_HEADER)
    invocation.state = header(request.headers, _STATE_HEADER)
    return json_response((await registry.ainvoke(invocation)).body)


def _is_on_get(registry: Registry, capability: Capability[Any, Any]) -> bool:
    exposure = registry.exposures(capability).get("http")
    return exposure is not None and exposure.address.startswith("GET ")


def _input(capability: Capability[Any, Any], request: WebRequest, body: bytes) -> dict[str, Any]:
    """Headers count as on the query's own route, since a proxy may vouch for one."""
    value = parse_object(body)
    for name, field in capability.input_shape.fields.items():
        marks = field.shape.marks
        if Mark.HEADER_ONLY in marks:
            value.pop(name, None)
        if Mark.HEADER in marks and (text := _header_text(request, marks[Mark.HEADER])) is not None:
            value.setdefault(name, field.from_texts([text]))
    return value


def _header_text(request: WebRequest, name: str) -> str | None:
    sent = header(request.headers, name)
    try:
        return sent and sent.encode("latin-1").decode()
    except UnicodeDecodeError:
        raise InvalidInput(f"{name}: not valid UTF-8", remedy="encode it as UTF-8") from None

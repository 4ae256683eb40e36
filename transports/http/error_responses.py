"""The errors in the OpenAPI document."""

from http import HTTPStatus
from typing import Any

from majordomus import CapabilityError

from ..web import PROBLEM
from ..web.problems import STATUSES, status_of

COMPONENTS = "#/components/schemas/"

_CLOSED, _OPEN = "majordomus.Problem", "majordomus.OtherProblem"
# Clients were generated with this enum, so it never grows. Any other code is an OtherProblem.
_CODES = [
    *("invalid_input", "unauthenticated", "forbidden", "not_found", "too_large", "refused"),
    *("rate_limited", "internal", "unavailable"),
]
_STATUSES = sorted({*(STATUSES[code] for code in _CODES), 415})
_OTHER = "default"


def _problem(title: str, code: dict[str, Any]) -> dict[str, Any]:
    return {
        "title": title,
        "description": "An error, as RFC 9457 describes.",
        "type": "object",
        "properties": {
            "type": {"type": "string"},
            "title": {"type": "string"},
            "status": {"type": "integer"},
            "code": {"type": "string", **code, "description": "The kind of error."},
            "detail": {"type": "string", "description": "What is wrong."},
            "field": {"type": "string", "description": "The field at fault."},
            "remedy": {"type": "string", "description": "What to do about it."},
            "data": {"type": "object", "description": "Facts that belong to this kind of error."},
        },
        "required": ["type", "title", "status", "code", "detail"],
    }


PROBLEM_SCHEMAS = {
    _CLOSED: _problem("Problem", {"enum": _CODES}),
    _OPEN: _problem("OtherProblem", {"examples": [c for c in STATUSES if c not in _CODES]}),
}
ERROR_REFERENCES = {
    str(each): {"$ref": f"#/components/responses/{each}"} for each in (*_STATUSES, _OTHER)
}


_QUESTION = {
    "type": "object",
    "properties": {
        "key": {"type": "string", "description": "What to give the answer under."},
        "message": {"type": "string", "description": "The question."},
        "schema": {"type": "object", "description": "The JSON Schema of the answer."},
        "state": {"type": "string", "description": "The answers so far, to be sent back."},
    },
}
QUESTION_RESPONSE = {
    "description": "A question. Call again with its answer.",
    "content": {
        PROBLEM: {
            "schema": {"allOf": [{"$ref": COMPONENTS + _OPEN}, {"properties": {"data": _QUESTION}}]}
        }
    },
}


def error_responses() -> dict[str, Any]:
    shared = _statuses_of_other_codes()
    responses = {
        str(status): _response(HTTPStatus(status).phrase, _OPEN if status in shared else _CLOSED)
        for status in _STATUSES
    }
    other = "A conflict (409), a question (428), or an error of the service's own."
    return responses | {_OTHER: _response(other, _OPEN)}


def _statuses_of_other_codes() -> set[int]:
    kinds = CapabilityError.__subclasses__()
    for kind in kinds:
        kinds += kind.__subclasses__()
    return {status_of(kind.__new__(kind)) for kind in kinds if kind.code not in _CODES}


def _response(description: str, name: str) -> dict[str, Any]:
    content = {PROBLEM: {"schema": {"$ref": COMPONENTS + name}}}
    return {"description": description, "content": content}

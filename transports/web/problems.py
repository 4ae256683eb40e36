"""An error as an HTTP response."""

from http.client import responses

import msgspec
from litestar import Response

from majordomus import CapabilityError, InvalidInput
from majordomus.extend import error_to_json

from . import PROBLEM

STATUSES = {
    "invalid_input": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "too_large": 413,
    "refused": 422,
    "rate_limited": 429,
    "internal": 500,
    "unavailable": 503,
    "conflict": 409,
    "input_required": 428,
}


class ProtocolError(InvalidInput):
    """Invalid input for which HTTP has a status of its own."""

    def __init__(self, status: int, detail: str, remedy: str, **headers: str) -> None:
        super().__init__(detail, remedy=remedy)
        self.status = status
        self.headers = headers


def status_of(error: CapabilityError) -> int:
    """Its own, or else that of the nearest class of ours that it derives from."""
    own = getattr(error, "status", None)
    if isinstance(own, int) and 400 <= own <= 599:
        return int(own)
    codes = (getattr(each, "code", None) for each in (error, *type(error).__mro__))
    return next(STATUSES[code] for code in codes if code in STATUSES)


def headers_of(error: CapabilityError) -> dict[str, str]:
    headers = dict(error.headers) if isinstance(error, ProtocolError) else {}
    if status_of(error) == STATUSES["unauthenticated"]:
        headers["www-authenticate"] = "Bearer"
    if isinstance(wait := (error.data or {}).get("retry_after"), int):
        headers["retry-after"] = str(wait)
    return headers


def problem_body(error: CapabilityError, status: int) -> bytes:
    """RFC 9457."""
    problem = {"type": "about:blank", "title": responses.get(status, "Error"), "status": status}
    return msgspec.json.encode(problem | error_to_json(error))


def problem_response(error: CapabilityError) -> Response[bytes]:
    status = status_of(error)
    body = problem_body(error, status)
    return Response(body, status_code=status, media_type=PROBLEM, headers=headers_of(error))

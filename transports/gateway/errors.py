"""The gateway's own errors, in OpenAI's shape."""

import enum
import logging

import msgspec
from litestar import Response

from majordomus import CapabilityError
from majordomus.extend import error_to_json

from ..web import JSON
from ..web.problems import headers_of, status_of

_log = logging.getLogger("majordomus")

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class Fault(enum.Enum):
    UNREACHABLE = "upstream_unreachable"
    TIMEOUT = "upstream_timeout"
    CUT_OFF = "upstream_cut_off"
    INVALID = "upstream_invalid"


class UpstreamError(Exception):
    """`quote` is the upstream's own words. They may repeat a message, and so are never logged."""

    def __init__(self, fault: Fault, detail: str, remedy: str, quote: str = "") -> None:
        super().__init__(detail)
        self.fault = fault
        self.detail = detail
        self.message = f'{detail}: "{quote}" ({remedy})' if quote else f"{detail} ({remedy})"
        self.status = 504 if fault is Fault.TIMEOUT else 502
        self.headers: dict[str, str] = {}


def report_upstream(error: UpstreamError) -> bytes:
    """Log the error, and give its JSON."""
    _log.warning("gateway: %s", error.detail)
    return _shaped(error.status, error.message, error.fault.value, None)


def error_response(error: CapabilityError) -> Response[bytes]:
    members, status = error_to_json(error), status_of(error)
    message = members["detail"] + (f" ({members['remedy']})" if error.remedy else "")
    body = _shaped(status, message, error.code, members.get("field"), error.data)
    return Response(body, status_code=status, media_type=JSON, headers=headers_of(error))


def _shaped(status: int, message: str, code: str, param: str | None, data: object = None) -> bytes:
    kind = "server_error" if status >= 500 else _TYPES.get(status, "invalid_request_error")
    error = {"message": message, "type": kind, "param": param, "code": code}
    return msgspec.json.encode({"error": error if data is None else {**error, "data": data}})

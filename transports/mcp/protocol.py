"""The members and errors that all of MCP's methods share."""

from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS

from majordomus import CapabilityError, InvalidInput, NotFound, TooLarge
from majordomus.extend import error_to_json

# What a caller sees depends on its token, so no cache may keep it for another.
NOT_CACHED: dict[str, Any] = {"ttlMs": 0, "cacheScope": "private"}


def complete(**members: Any) -> dict[str, Any]:
    return {"resultType": "complete", **members}


def only_page(params: Any, **members: Any) -> dict[str, Any]:
    if params is not None and params.cursor:
        error = InvalidInput("unknown cursor: the list has one page", remedy="send no cursor")
        raise protocol_error(error)
    return complete(**members, **NOT_CACHED)


def protocol_error(error: CapabilityError, code: int | None = None, **more: Any) -> MCPError:
    """Its `data` is the error as every transport gives it."""
    is_callers = isinstance(error, InvalidInput | NotFound | TooLarge)
    members = error_to_json(error)
    code = code or (INVALID_PARAMS if is_callers else INTERNAL_ERROR)
    return MCPError(code=code, message=members["detail"], data=members | more)

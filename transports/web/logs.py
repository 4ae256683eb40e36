"""A server's log: one JSON object a line on standard error. No query, header or body is in it."""

import itertools
import logging
import os
import re
import time
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import msgspec
from litestar.datastructures import Headers

from majordomus import Caller

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)

_SAFE_ID = re.compile(r"[A-Za-z0-9._-]{1,128}")
_PROCESS = os.urandom(6).hex()
_numbers = itertools.count(1)
_encode = msgspec.json.Encoder().encode


def request_id_for(headers: Headers) -> str:
    """A proxy's own id, so that both logs can be joined; else a new one."""
    given = headers.get("x-request-id")
    return given if given and _SAFE_ID.fullmatch(given) else f"{_PROCESS}-{next(_numbers)}"


def log_request(
    scope: dict[str, Any], status: int, caller: Caller | None, seconds: float, more: dict[str, Any]
) -> None:
    """Written directly: `logging` would add a fifth to the time of a quick call."""
    members = {
        "request_id": REQUEST_ID.get(),
        "method": scope["method"],
        "path": scope["path"],
        "status": status,
        "caller": caller.name if caller else "anonymous",
        "ms": round(seconds * 1000, 3),
        **more,
    }
    with suppress(OSError):
        os.write(2, _line(time.time(), "info", "request", members) + b"\n")


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # At INFO these report every request, and httpx with its whole URL.
    for chatty in ("uvicorn", "mcp", "httpx", "httpcore"):
        logging.getLogger(chatty).setLevel(logging.WARNING)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        members = {"logger": record.name, "request_id": REQUEST_ID.get()}
        if record.exc_info:
            members["traceback"] = _unicode(self.formatException(record.exc_info))
        message = _unicode(record.getMessage())
        return _line(record.created, record.levelname.lower(), message, members).decode()


def _line(when: float, level: str, message: str, members: dict[str, Any]) -> bytes:
    head = {"time": datetime.fromtimestamp(when, UTC), "level": level, "message": message}
    return _encode(head | members)


def _unicode(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()

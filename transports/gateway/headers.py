"""Which headers cross the gateway."""

from collections.abc import Iterable

from ..web import BUDGET_HEADER, METADATA_HEADER
from .apis import Api

RawHeaders = Iterable[tuple[bytes, bytes]]

# About this hop, about the caller's browser, or meant for us.
_STAY = (
    *("host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"),
    *("expect", "accept-encoding", "cookie", "origin", "referer", "forwarded", "x-real-ip"),
    *(METADATA_HEADER, BUDGET_HEADER),
)
_STAY_PREFIXES = ("content-", "proxy-", "sec-", "x-forwarded-", "if-")
# Any other header might carry a key, or choose the account or the route of the operator's.
_HARMLESS = ("accept", "user-agent", "idempotency-key", "openai-beta", "anthropic-beta")

_RETURN = ("cache-control", "www-authenticate", "request-id")
_RETURN_PREFIXES = ("retry-after", "openai-", "anthropic-", "ratelimit", "x-")
_OURS = ("x-content-type-options", "x-accel-", "x-sendfile")


def request_headers(received: RawHeaders, api: Api, *, own_key: bool) -> list[tuple[bytes, bytes]]:
    """A caller that brings its `own_key` may say what it could have said to the upstream."""

    def passes(name: str) -> bool:
        if own_key:
            return name not in _STAY and not name.startswith(_STAY_PREFIXES)
        return name in _HARMLESS or api.needs_header(name)

    return [(name, value.strip()) for name, value in received if passes(name.decode("latin-1"))]


def response_headers(received: RawHeaders) -> dict[str, str]:
    passed: dict[str, list[str]] = {}
    for raw_name, value in received:
        name = raw_name.decode("latin-1").lower()
        if name == "x-request-id":  # the answer has our own, which is the one in our log
            name = "x-upstream-request-id"
        if (name in _RETURN or name.startswith(_RETURN_PREFIXES)) and not name.startswith(_OURS):
            passed.setdefault(name, []).append(value.decode("latin-1"))
    return {name: ", ".join(values) for name, values in passed.items()}

"""The sections `http` and `gateway` of the settings."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from majordomus import Secret

_ORIGIN = r"\*|[a-z][a-z0-9+.-]*://((\*\.)?[a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?"
LogFormat = Literal["auto", "json", "text"]


class HttpSettings(msgspec.Struct, frozen=True):
    allowed_hosts: tuple[str, ...] = ()
    access_log: bool = True
    log_format: LogFormat = "auto"
    shutdown_seconds: int = 60
    client_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 30
    cors_origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for origin in self.cors_origins:
            if not re.fullmatch(_ORIGIN, normal_origin(origin)):
                raise ValueError(
                    "each of cors_origins is a scheme, a host and perhaps a port, with no path, "
                    "as in http://localhost:5173 or https://*.example.com"
                )


def normal_origin(origin: str) -> str:
    """As a browser sends it."""
    bare = origin.strip().lower().removesuffix("/")
    return bare.removesuffix(":443" if bare.startswith("https:") else ":80")


class GatewaySettings(msgspec.Struct, frozen=True):
    upstream: Annotated[str | None, Meta(description="The provider's base URL.")] = None
    capability: Annotated[str | None, Meta(description="What each request passes through.")] = None
    input: Annotated[dict[str, Any], Meta(description="Fixed input for that capability.")] = {}
    api_key: Annotated[str | None, Secret, Meta(description="The provider's key.")] = None
    timeout_seconds: Annotated[
        float, Meta(gt=0, le=86_400, description="The longest that the provider may be silent.")
    ] = 600

    def __post_init__(self) -> None:
        if self.upstream is not None:
            _check_upstream(self.upstream)
        key = (self.api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError("api_key holds a character that an HTTP header cannot carry")


def _check_upstream(url: str) -> None:
    """No message repeats the URL, which may hold a credential."""
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(url)
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_url = False
    if not is_url or url.split() != [url]:
        raise ValueError("upstream must be a base URL such as http://127.0.0.1:8080/v1")
    if "@" in parts.netloc:
        raise ValueError("upstream holds a credential; put the key in MAJORDOMUS_GATEWAY_API_KEY")
    if parts.path.rstrip("/").endswith("/chat/completions"):
        raise ValueError("upstream is a base URL; leave out /chat/completions")

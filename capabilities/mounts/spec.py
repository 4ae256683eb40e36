"""One entry of `mounts:` in the registry file."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

from majordomus.extend import PathOrUrl

MountKind = Literal["command", "mcp", "openapi"]

VARIABLE = "[A-Za-z_][A-Za-z0-9_]*"

_KINDS: tuple[MountKind, ...] = ("command", "mcp", "openapi")
_USUAL_START_SECONDS = 30
_LEAST_START_SECONDS = 10


class MountCache(msgspec.Struct, frozen=True):
    ttl: Annotated[float, Meta(gt=0)]
    max_entries: Annotated[int, Meta(ge=1)] = 1000


class MountSpec(msgspec.Struct, frozen=True, omit_defaults=True):
    command: list[str] = []
    mcp: str | None = None
    openapi: PathOrUrl | None = None
    base_url: str | None = None
    cwd: Path | None = None
    env: dict[str, str] = {}
    headers: dict[str, str] = {}
    token_env: str | None = None
    description: str = ""
    include: list[str] | None = None
    exclude: list[str] = []
    rename: dict[str, str] = {}
    tags: list[str] = []
    cache: MountCache | None = None
    timeout: Annotated[float, Meta(gt=0)] | None = None
    cases: dict[str, dict[str, dict[str, Any]]] = {}
    varies: list[str] = []
    check_output: bool = True

    def __post_init__(self) -> None:
        """No message quotes a value, which may be a credential in the wrong place."""
        if sum(bool(getattr(self, kind)) for kind in _KINDS) != 1:
            raise ValueError("give exactly one of command, mcp and openapi")
        for key in ("mcp", "base_url", *["openapi"] * is_url(self.openapi)):
            if url := getattr(self, key):
                _check_url(key, url)
        if self.base_url and not self.openapi:
            raise ValueError("base_url is for an openapi mount; remove it")
        if self.openapi and not (self.base_url or is_url(self.openapi)):
            raise ValueError("a document that is a file needs a base_url; add the service's URL")
        if self.base_url and re.search("[?#]", self.base_url):
            raise ValueError("base_url has a query or a fragment; remove it")
        if self.env and not self.command:
            raise ValueError("env is for a command; send a URL its secrets in headers")
        if self.headers and self.command:
            raise ValueError("headers are for a URL; give a command its secrets in env")
        if self.token_env is not None and not re.fullmatch(VARIABLE, self.token_env):
            raise ValueError("token_env is the name of an environment variable, not the token")
        if not all(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) for name in self.headers):
            raise ValueError("a header's name is letters, digits and -")

    @property
    def kind(self) -> MountKind:
        return next(kind for kind in _KINDS if getattr(self, kind))

    @property
    def start_seconds(self) -> float:
        """A server takes longer to start than to answer, so a short timeout does not apply."""
        return max(self.timeout or _USUAL_START_SECONDS, _LEAST_START_SECONDS)


def is_url(text: str | None) -> bool:
    return bool(text and re.match("[A-Za-z][A-Za-z0-9+.-]+://", text))


def _check_url(key: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or re.search(r"\s", url):
        raise ValueError(f"{key} is no URL of HTTP; write it as in http://127.0.0.1:9000")
    if "@" in parts.netloc:
        raise ValueError(f"{key} holds a user or a password; use token_env or headers")

"""Marks for a field, used in `Annotated`. Each is a `msgspec.Meta`, so it survives nesting."""

from typing import Annotated

from msgspec import Meta

HEADER = "majordomus.header"
LOCAL_PATH = "majordomus.local_path"
PIPED = "majordomus.piped"
POSITIONAL = "majordomus.positional"
SECRET = "majordomus.secret"
VARIES = "majordomus.varies"
WHOLE = "majordomus.whole"


def Header(name: str) -> Meta:
    """Over HTTP, this input field may also come from the header `name`."""
    return Meta(extra={HEADER: name.lower()})


Positional = Meta(extra={POSITIONAL: True})
"""The CLI also takes this input field by position."""

Varies = Meta(extra={VARIES: True})
"""This output field differs from call to call, so parity ignores it."""

Whole = Meta(extra={WHOLE: True})
"""A result budget never cuts this output field."""

LocalPath = Annotated[str, Meta(extra={LOCAL_PATH: True})]
"""A path on the caller's machine, relative to its current folder. Never on HTTP or MCP."""

Piped = Meta(extra={PIPED: True})
"""On the CLI, the value `-` fills this list from standard input, one item a line."""

Secret = Meta(extra={SECRET: True})
"""This setting is a credential: it comes from the environment, never a file or a flag."""

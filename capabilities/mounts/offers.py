"""What an upstream offers, in the form that the lock file keeps."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw

from .spec import MountKind

Json = dict[str, Any]

_NOTHING = Raw(b"null")


class Offer(msgspec.Struct, frozen=True, omit_defaults=True):
    """A tool or an operation. What is `Raw` stays unread until a call or a listing needs it.

    A tool without an `output` gives content blocks. An operation has a `route`, such as
    `GET /pets/{id}`, and a `request` that says where each field goes.
    """

    name: str
    kind: Literal["query", "command"]
    input: Raw
    output: Raw = _NOTHING
    description: str = ""
    title: str | None = None
    hints: dict[str, bool] = {}
    deprecated: bool = False
    needs_task: bool = False
    route: str = ""
    request: Raw = _NOTHING

    @property
    def has_output_schema(self) -> bool:
        return self.output != _NOTHING


class Uncarried(msgspec.Struct, frozen=True):
    """A tool or an operation that is no capability."""

    name: Annotated[str, Meta(description="Its name, or its method and path.")]
    reason: Annotated[str, Meta(description="Why it cannot be carried.")]


class Offering(msgspec.Struct, frozen=True, omit_defaults=True):
    """`definitions` are the named schemas that an OpenAPI document's operations share."""

    kind: MountKind
    description: str = ""
    offers: list[Offer] = []
    skipped: list[Uncarried] = []
    definitions: dict[str, Raw] = {}


def raw(value: Any) -> Raw:
    return Raw(msgspec.json.encode(value))

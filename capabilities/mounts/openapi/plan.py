"""Where each field of an operation's input goes in its request. The lock file keeps this."""

from typing import Literal

import msgspec

# The field that is the whole body, where the body's own fields cannot stand beside the others.
BODY_FIELD = "body"

BodyForm = Literal["json", "form", "multipart", "text", "file"]


class Slot(msgspec.Struct, frozen=True, omit_defaults=True):
    """A parameter. Its `style` is one of OpenAPI's, or `json`."""

    place: Literal["path", "query", "header", "cookie"]
    name: str
    style: str = "form"
    explode: bool = True


class RequestPlan(msgspec.Struct, frozen=True, omit_defaults=True):
    """`slots` goes by field. The other fields make the body, unless one is its `whole`."""

    slots: dict[str, Slot] = {}
    form: BodyForm | None = None
    media_type: str = ""
    whole: str | None = None
    needs_body: bool = False
    files: list[str] = []
    accept: list[str] = []
    gives_file: bool = False


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return essence(media_type).endswith(("/json", "+json"))


def is_text(media_type: str) -> bool:
    name = essence(media_type)
    return name.startswith("text/") or name.endswith(("xml", "yaml", "ndjson", "jsonl"))

"""`Content`: one block of a result or of a prompt, and the form that MCP gives it."""

from binascii import a2b_base64, b2a_base64
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from .files import File
from .marks import Whole

_ATTACHMENT = "attachment:///"
_NAMELESS = "file"
# What MCP's block has no member for stands in its `_meta`.
_NAME, _ROLE = "majordomus/name", "majordomus/role"


class Content(msgspec.Struct, frozen=True, omit_defaults=True):
    """One block: a text or a file. With a `uri` it is that resource, or alone a link to it."""

    text: Annotated[str | None, Meta(description="Its text.")] = None
    file: File | None = None
    uri: Annotated[str | None, Meta(description="The resource held or linked to."), Whole] = None
    media_type: Annotated[str | None, Meta(description="Of a resource's text, or a link.")] = None
    role: Annotated[Literal["user", "assistant"], Meta(description="Who says it.")] = "user"
    extra: Annotated[dict[str, Any], Meta(description="Further members of MCP's block.")] = {}

    def __post_init__(self) -> None:
        given = (self.text is not None) + (self.file is not None)
        if given > 1 or not (given or self.uri):
            raise ValueError("a Content has a text, a file, or only a uri; use a block for each")
        if self.media_type and (self.file or not self.uri):
            raise ValueError("a Content's media_type is for a text or a link that has a uri")

    def to_mcp(self) -> dict[str, Any]:
        """The content block of MCP, as JSON."""
        meta: dict[str, str] = {} if self.role == "user" else {_ROLE: self.role}
        block: dict[str, Any]
        if self.file is not None:
            block = _file_block(self.file, self.uri)
            if self.file.name != _NAMELESS or "text" in block.get("resource", ()):
                meta[_NAME] = self.file.name
        elif self.uri is None:
            block = {"type": "text", "text": self.text}
        else:
            held = {"uri": self.uri} | ({"mimeType": self.media_type} if self.media_type else {})
            if self.text is None:
                block = {"type": "resource_link", "name": self.extra.get("name", self.uri), **held}
            else:
                block = {"type": "resource", "resource": held | {"text": self.text}}
        if meta:
            block["_meta"] = self.extra.get("_meta", {}) | meta
        return self.extra | block

    @classmethod
    def from_mcp(cls, block: Mapping[str, Any]) -> Self:
        """What `to_mcp` undoes. Raises `KeyError` or `ValueError` for a malformed block."""
        extra, meta = dict(block), dict(block.get("_meta") or {})
        name, role = meta.pop(_NAME, None), meta.pop(_ROLE, "user")
        extra.pop("_meta", None)
        held = dict(extra.pop("resource")) if extra.pop("type") == "resource" else extra
        text, uri, media_type = (held.pop(key, None) for key in ("text", "uri", "mimeType"))
        data, file = held.pop("blob", held.pop("data", None)), None
        if data is not None or name is not None:
            source = text.encode() if data is None else a2b_base64(data)
            file, text, media_type = File(name or _NAMELESS, media_type, source), None, None
            uri = None if uri == _attachment(file) else uri
        if extra.get("name", ...) == uri:
            del extra["name"]
        return cls(text, file, uri, media_type, role, extra | ({"_meta": meta} if meta else {}))


def blocks_in(value: Any) -> list[Content]:
    """Empty unless the result is one `Content` or a list of them."""
    items = value if isinstance(value, list) else [value]
    return items if all(isinstance(each, Content) for each in items) else []


def _file_block(file: File, uri: str | None) -> dict[str, Any]:
    essence, data = file.media_type.partition(";")[0], file.data
    kind = essence.partition("/")[0]
    if uri is None and kind in ("image", "audio"):
        return {"type": kind, "mimeType": file.media_type, "data": _base64(data)}
    held = {"uri": uri or _attachment(file), "mimeType": file.media_type}
    if kind == "text" or essence.endswith(("/json", "+json", "/xml", "+xml")):
        try:
            return {"type": "resource", "resource": held | {"text": data.decode()}}
        except UnicodeDecodeError:
            pass
    return {"type": "resource", "resource": held | {"blob": _base64(data)}}


def _attachment(file: File) -> str:
    from urllib.parse import quote

    return _ATTACHMENT + quote(file.name)


def _base64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()

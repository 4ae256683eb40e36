"""A reply as a tool's result or a resource's contents, and a tool's result as its JSON value."""

import base64
from typing import Any
from urllib.parse import quote

import msgspec

from majordomus import File
from majordomus.extend import Kind, Mark, Reply, Shape

from ..web import JSON

# `structuredContent` is an object, so any other result stands under this key.
RESULT = "result"
PLAIN_TEXT = "text/plain"

_FILE_NAME = "majordomus/name"


def is_wrapped(shape: Shape) -> bool:
    return Mark.FILE in shape.marks or any(
        each.kind not in (Kind.RECORD, Kind.MAP) for each in shape.members
    )


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def tool_result(reply: Reply, *, wrapped: bool) -> dict[str, Any]:
    """Its `structuredContent` is still JSON, as the pipeline encoded it."""
    content = [text_block(_readable(reply.body))]
    structured = b'{"%b":%b}' % (RESULT.encode(), reply.body) if wrapped else reply.body
    result: dict[str, Any] = {"content": content, "isError": False}
    if reply.meta is not None:
        content.append(text_block(reply.notice))
        result["_meta"] = {"budget": reply.meta}
        structured = _with_notice(structured, {"notice": reply.notice, **reply.meta})
    result["structuredContent"] = msgspec.Raw(structured)
    return result


def file_result(file: File) -> dict[str, Any]:
    """It has no `structuredContent`, which some clients would show in place of the picture."""
    kind = file.media_type.partition("/")[0]
    block: dict[str, Any] = {"type": kind, "_meta": {_FILE_NAME: file.name}}
    if kind in ("image", "audio"):
        block |= {"mimeType": file.media_type, "data": _base64(file.data)}
    else:
        uri = f"attachment:///{quote(file.name)}"
        block |= {"type": "resource", "resource": file_contents(uri, file)}
    return {"content": [block], "isError": False}


def value_of(result: dict[str, Any], shape: Shape) -> Any:
    """What `tool_result` or `file_result` was given, as JSON."""
    if "structuredContent" in result:
        structured = result["structuredContent"]
        return structured[RESULT] if is_wrapped(shape) else structured
    block = result["content"][0]
    held = block.get("resource", block)
    data = _base64(held["text"].encode()) if "text" in held else held.get("blob", held.get("data"))
    return {"name": block["_meta"][_FILE_NAME], "media_type": held["mimeType"], "data": data}


def resource_contents(uri: str, reply: Reply) -> list[dict[str, Any]]:
    media_type = PLAIN_TEXT if reply.body.startswith(b'"') else JSON
    contents = [{"uri": uri, "mimeType": media_type, "text": _readable(reply.body)}]
    if reply.meta is not None:
        contents.append({"uri": uri, "mimeType": PLAIN_TEXT, "text": reply.notice})
    return contents


def file_contents(uri: str, file: File) -> dict[str, Any]:
    contents, data = {"uri": uri, "mimeType": file.media_type}, file.data
    essence = file.media_type.partition(";")[0]
    if essence.startswith("text/") or essence.endswith(("/json", "+json", "/xml", "+xml")):
        try:
            return contents | {"text": data.decode()}
        except UnicodeDecodeError:
            pass
    return contents | {"blob": _base64(data)}


def _readable(body: bytes) -> str:
    """A string as the text that it is, and any other value as JSON."""
    return msgspec.json.decode(body, type=str) if body.startswith(b'"') else body.decode()


def _with_notice(structured: bytes, budget: dict[str, Any]) -> bytes:
    """Some clients show a model nothing but `structuredContent`."""
    members = msgspec.json.decode(structured)
    own = members.get("_meta")
    own = own if isinstance(own, dict) else {} if own is None else {"value": own}
    return msgspec.json.encode(members | {"_meta": own | {"budget": budget}})


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()

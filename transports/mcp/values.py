"""For a client: the JSON value that the result of a tool, a prompt or a resource stands for."""

from typing import Any

import msgspec

from majordomus import Content
from majordomus.extend import Kind, Mark, Shape, to_json

from ..web import JSON
from .exposures import is_content, item_or_self
from .schemas import RESULT, is_wrapped


def value_of(result: dict[str, Any], shape: Shape) -> Any:
    if "structuredContent" in result:
        structured = result["structuredContent"]
        return structured[RESULT] if is_wrapped(shape) else structured
    if "contents" in result:
        held = dict(result["contents"][0])
        if Mark.FILE not in shape.marks or (held["mimeType"] == JSON and "_meta" not in held):
            text = held["text"] if "text" in held else held["blob"]
            return msgspec.json.decode(text) if held["mimeType"] == JSON else text
        blocks = [{"type": "resource", "_meta": held.pop("_meta", None), "resource": held}]
    elif "messages" in result:
        blocks = [each["content"] for each in result["messages"]]
    else:
        blocks = result["content"]
    said: list[Any] = [Content.from_mcp(each) for each in blocks]
    if Mark.FILE in shape.marks:
        return to_json(said[0].file)
    if not any(is_content(item_or_self(each)) for each in shape.members):
        said = [each.text for each in said]
    return to_json(said if any(each.kind is Kind.LIST for each in shape.members) else said[0])

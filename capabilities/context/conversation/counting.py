"""What a request costs in `o200k_base` tokens. Where providers differ, the count errs high."""

import json
from typing import Any, NamedTuple

from majordomus.text import count_tokens

from ..message_types import Message
from .messages import MessageText, content_texts, is_text_part

# OpenAI's chat format: three tokens frame a message, one names its role, three open the answer.
_MESSAGE_TOKENS = 4
_ANSWER_TOKENS = 3
_TOOL_TOKENS = 8
# GPT-4o's costs: 85 tokens, and at high detail 170 more for each of at most eight tiles.
_SMALL_IMAGE_TOKENS = 85
_IMAGE_TOKENS = 1445
_IMAGE_TYPES = ("image_url", "image", "input_image")
# A document or a recording costs by its pages or seconds, for which its size is the only sign.
_MEDIA_TYPES = ("input_audio", "file")
_MEDIA_CHARS_PER_TOKEN = 50


class Cost(NamedTuple):
    """A message's tokens, and the part of them that each text of its content has."""

    tokens: int
    texts: list[tuple[MessageText, int]]


def count_message(message: Message) -> Cost:
    texts = [(text, count_tokens(text.value)) for text in content_texts(message)]
    tokens = _MESSAGE_TOKENS + sum(count for _, count in texts)
    for key, value in message.items():
        if key == "content" and isinstance(value, list):
            tokens += sum(_count_value(part) for part in value if not is_text_part(part))
        elif key != "role" and not (key == "content" and isinstance(value, str)):
            tokens += _count_value(value)
    return Cost(tokens, texts)


def count_frame(tools: list[dict[str, Any]] | None) -> int:
    """What a request costs besides its messages."""
    schemas = (json.dumps(tool, ensure_ascii=False, separators=(",", ":")) for tool in tools or ())
    return _ANSWER_TOKENS + sum(count_tokens(schema) + _TOOL_TOKENS for schema in schemas)


def _count_value(value: Any) -> int:
    """Calls, names, thinking blocks and unknown fields: their values, and a token around each."""
    tokens = 0
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += item
        elif isinstance(item, dict):
            if media := _count_media(item):
                tokens += media
            else:
                pending += item.values()
        elif isinstance(item, str) and item.startswith("data:image/"):
            tokens += _IMAGE_TOKENS
        elif item is not None:
            tokens += 1 + count_tokens(str(item))
    return tokens


def _count_media(part: dict[str, Any]) -> int:
    kind = part.get("type")
    if kind in _IMAGE_TYPES:
        image = part.get("image_url")
        detail = image.get("detail") if isinstance(image, dict) else part.get("detail")
        return _SMALL_IMAGE_TOKENS if detail == "low" else _IMAGE_TOKENS
    if kind in _MEDIA_TYPES and isinstance(source := part.get(kind), dict):
        chars = sum(len(item) for item in source.values() if isinstance(item, str))
        return max(_IMAGE_TOKENS, chars // _MEDIA_CHARS_PER_TOKEN)
    return 0

"""Knowing inline media by what it is, whatever a provider calls the part that holds it."""

import re
from typing import Any, NamedTuple

_DATA_URL = re.compile(r"data:([\w.+-]+)/[^,]{0,200};base64,")
# Prose has blanks and punctuation long before this many characters.
_BASE64 = re.compile(r"[A-Za-z0-9+/_=\r\n-]{256}")
_TYPE_KEYS = ("media_type", "mime_type", "mimeType")
# The word in a part's type that tells what it holds.
_KINDS = {
    "image": "image",
    "screenshot": "image",
    "audio": "audio",
    "video": "video",
    "file": "file",
    "document": "file",
}


class Media(NamedTuple):
    """`data` is base64 from `start` on, and empty where the part only refers to its content."""

    kind: str
    data: str = ""
    start: int = 0
    detail: str | None = None


def inline_media(text: str) -> Media | None:
    """The content of a data URL."""
    found = _DATA_URL.match(text)
    return Media(_kind_of(found[1]), text, found.end()) if found else None


def is_base64(text: str) -> bool:
    return _BASE64.match(text) is not None


def find_media(part: Any) -> Media | None:
    """The image, recording, video or file that a content part holds or refers to."""
    if not isinstance(part, dict):
        return None
    members = list(part.items())
    members += [pair for item in part.values() if isinstance(item, dict) for pair in item.items()]
    fields = {key: item for key, item in reversed(members) if isinstance(item, str)}
    stated = next((fields[key].partition("/")[0] for key in _TYPE_KEYS if key in fields), None)
    words = str(part.get("type")).split("_")
    named = next((_KINDS[word] for word in words if word in _KINDS), None)
    kind, detail = _kind_of(stated) if stated else named, fields.get("detail")
    for text in fields.values():
        if media := inline_media(text):
            return media._replace(detail=detail)
        if kind and is_base64(text):
            return Media(kind, text, 0, detail)
    # A document may be plain text, and `file_search_call` is no file.
    refers = any(key.endswith(("url", "file_id")) for key in fields)
    if named and "call" not in words and (refers or named != "file"):
        return Media(named, detail=detail)
    return None


def _kind_of(top_type: str) -> str:
    top_type = top_type.lower()
    return top_type if top_type in ("image", "audio", "video", "text") else "file"

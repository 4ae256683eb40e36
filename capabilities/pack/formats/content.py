"""Whether bytes are text that a pack can carry."""

import codecs
import re

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32 with BOM",
    codecs.BOM_UTF32_BE: "UTF-32 with BOM",
    codecs.BOM_UTF16_LE: "UTF-16 with BOM",
    codecs.BOM_UTF16_BE: "UTF-16 with BOM",
}
_NOT_UTF8 = "not UTF-8"
_BARE_UTF16 = "UTF-16 without BOM"
_ASCII_IN_UTF16 = re.compile(rb"\0?(?:[\t\n\r -~]\0){6}")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1"
_LONGEST_LFS_POINTER = 1024


class NotText(Exception):
    """The message says what the bytes are instead."""


def is_other_encoding(kind: str | None) -> bool:
    """Whether what `NotText` said means text all the same, in an encoding that is not carried."""
    return kind in (_NOT_UTF8, _BARE_UTF16) or kind in _BYTE_ORDER_MARKS.values()


def as_text(content: bytes) -> str:
    if content.startswith(tuple(_BYTE_ORDER_MARKS)):
        marks = _BYTE_ORDER_MARKS.items()
        raise NotText(next(name for mark, name in marks if content.startswith(mark)))
    if b"\0" in content:
        raise NotText(_BARE_UTF16 if _ASCII_IN_UTF16.match(content) else "NUL byte")
    is_short = len(content) < _LONGEST_LFS_POINTER
    if is_short and content.startswith(_LFS_POINTER) and b"\noid sha256:" in content:
        raise NotText("Git LFS pointer")
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise NotText(_NOT_UTF8) from None

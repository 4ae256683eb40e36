"""Putting a split file together again from the parts that the shards hold."""

from ..formats.manifest import SplitFile, sha256
from ..formats.markdown import LineSpan, count_lines

FoundParts = list[tuple[LineSpan, bytes]]


def join_parts(parts: FoundParts) -> bytes:
    return b"".join(content for _, content in sorted(parts))


def fault_of_parts(file: SplitFile, parts: FoundParts) -> str | None:
    """Why these parts are not that file, each line once and under its own number."""
    expected = 1
    for lines, content in sorted(parts):
        if lines.first > expected:
            return f"lacks lines {expected}-{lines.first - 1}"
        if lines != (expected, expected + count_lines(content) - 1, file.lines):
            return f"has a part that is not its lines {lines.first}-{lines.last} of {lines.total}"
        expected = lines.last + 1
    if expected <= file.lines:
        return f"lacks lines {expected}-{file.lines}"
    return None if sha256(join_parts(parts)) == file.sha256 else "is not as it was packed"

"""Finding the lines of a log that report an error."""

from bisect import bisect, insort

Span = tuple[int, int]

# The surest signs come first. `str.find` for each is many times faster than one pattern for all.
_SIGNS = (
    *("Exception", "Error:", "FATAL", "panic:", "Traceback", "CRITICAL", "ERROR", "FAIL"),
    *("error:", "fatal", "Error", "Fail", "error", "exception", "fail", "denied", "timed out"),
)
_MAX_LINE_CHARS = 320
_MIN_LINE_CHARS = 20
_NO_DIGITS = str.maketrans("", "", "0123456789")


def error_spans(text: str, room: int, marker: int) -> list[Span]:
    """The best error lines that fit in `room`, in order; each costs its length and a marker.

    Of lines that differ only in their digits the first is taken, so that one error that repeats
    leaves room for the others. Of a very long line, only the part around the sign is taken.
    """
    spans: list[Span] = []
    seen = set()
    for sign in _SIGNS:
        found = text.find(sign)
        while found >= 0 and room >= marker + _MIN_LINE_CHARS:
            start, end = _line_around(text, found)
            if end - start + marker <= room:
                shape = text[start:end].translate(_NO_DIGITS)
                if shape not in seen and not _overlaps(spans, start, end):
                    insort(spans, (start, end))
                    room -= end - start + marker
                seen.add(shape)
            found = text.find(sign, end)
    return spans


def _overlaps(spans: list[Span], start: int, end: int) -> bool:
    before = bisect(spans, (end, 0))
    return before > 0 and spans[before - 1][1] > start


def _line_around(text: str, position: int) -> Span:
    earliest = max(0, position - _MAX_LINE_CHARS)
    start = text.rfind("\n", earliest, position) + 1 or earliest
    latest = min(len(text), position + _MAX_LINE_CHARS)
    end = text.find("\n", position, latest) + 1 or latest
    if end - start <= _MAX_LINE_CHARS:
        return start, end
    return max(start, position - _MAX_LINE_CHARS // 5), min(end, position + _MAX_LINE_CHARS // 2)

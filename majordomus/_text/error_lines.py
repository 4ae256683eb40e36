"""Finding the lines of a log that report an error."""

from bisect import bisect, insort

Span = tuple[int, int]

# The surest signs come first. `str.find` for each is many times faster than one pattern for all.
SIGNS = (
    *("Exception", "Error:", "FATAL", "panic:", "Traceback", "CRITICAL", "ERROR", "FAIL"),
    *("ERR!", "\nE   ", "Segmentation fault", "SIGSEGV", "core dumped", "Killed", "out of memory"),
    *("Out of memory", "CrashLoopBackOff", "command not found", "No such file"),
    *("error:", "fatal", "Error", "Fail", "error", "exception", "fail", "denied", "timed out"),
)
MAX_LINE_CHARS = 320
_MIN_LINE_CHARS = 20
_NO_DIGITS = str.maketrans("", "", "0123456789")


def error_spans(text: str, room: int, marker: int) -> list[Span]:
    """The best error lines that fit in `room`, in order; each costs its length and a marker.

    Of lines that differ only in their digits the first is taken, so that one error that repeats
    leaves room for the others. Of a very long line, only the part around the sign is taken.
    """
    spans: list[Span] = []
    seen = set()
    for sign in SIGNS:
        found = text.find(sign)
        while found >= 0 and room >= marker + _MIN_LINE_CHARS:
            start, end = _line_around(text, found + sign.startswith("\n"))
            if end - start + marker <= room:
                shape = without_digits(text[start:end])
                if shape not in seen and not _overlaps(spans, start, end):
                    insort(spans, (start, end))
                    room -= end - start + marker
                seen.add(shape)
            found = text.find(sign, end - sign.startswith("\n"))
    return spans


def without_digits(text: str) -> str:
    return text.translate(_NO_DIGITS)


def _overlaps(spans: list[Span], start: int, end: int) -> bool:
    before = bisect(spans, (end, 0))
    return before > 0 and spans[before - 1][1] > start


def _line_around(text: str, position: int) -> Span:
    earliest = max(0, position - MAX_LINE_CHARS)
    start = text.rfind("\n", earliest, position) + 1 or earliest
    latest = min(len(text), position + MAX_LINE_CHARS)
    end = text.find("\n", position, latest) + 1 or latest
    if end - start <= MAX_LINE_CHARS:
        return start, end
    return max(start, position - MAX_LINE_CHARS // 5), min(end, position + MAX_LINE_CHARS // 2)

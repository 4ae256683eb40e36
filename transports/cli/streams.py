"""Results go to standard output as UTF-8; progress, notes and errors go to standard error."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from time import monotonic
from typing import Any

import msgspec

from majordomus import Unavailable
from majordomus.extend import Progress

STANDARD_STREAM = "-"

_CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_BAR_CELLS = 24
_REDRAW_SECONDS = 0.08
_CLEAR_LINE = "\r\x1b[K"


def print_result(output: str | bytes) -> None:
    """Bytes go out exactly. Text ends in a newline, and cannot command the terminal."""
    if isinstance(output, str):
        ending = "" if not output or output.endswith("\n") else "\n"
        output = (_harmless(output) + ending).encode(errors="backslashreplace")
    try:
        sys.stdout.flush()
        # A write that a closing pipe cuts short raises nothing; the next one does.
        with open(1, "wb", buffering=0, closefd=False) as stream:
            rest = memoryview(output)
            while rest:
                rest = rest[stream.write(rest) :]
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Unavailable(f"cannot write the result: {error.strerror}") from None


def print_note(text: str) -> None:
    _to_standard_error(_harmless(text))


def print_error(members: Mapping[str, Any], text: str) -> None:
    if "--json" in sys.argv[1:]:
        _to_standard_error(msgspec.json.encode(members).decode())
    else:
        print_note(f"error: {text}")


@contextmanager
def output_diverted() -> Iterator[None]:
    """What a module, a handler or their children print goes to standard error."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


class ProgressBar:
    """Draws on a terminal only, and leaves no trace."""

    def __init__(self) -> None:
        self._due = monotonic() + _REDRAW_SECONDS
        self._drawn = False
        self._lock = threading.Lock()

    def __enter__(self) -> Callable[[object], None] | None:
        return self._draw if sys.stderr.isatty() else None

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._due = float("inf")
            if self._drawn:
                _to_standard_error(_CLEAR_LINE, end="")

    def _draw(self, event: object) -> None:
        if not isinstance(event, Progress):
            return
        done, total, message = event.done, event.total, event.message
        with self._lock:
            if monotonic() < self._due:
                return
            self._due, self._drawn = monotonic() + _REDRAW_SECONDS, True
            line = f"{done:,.0f}"
            if total:
                share = min(max(done / total, 0), 1)
                line = f"{'█' * round(share * _BAR_CELLS):░<{_BAR_CELLS}} {share:4.0%}"
            line += f"  {_harmless(' '.join((message or '').split()))}"
            width = os.get_terminal_size(2).columns or 80
            _to_standard_error(_CLEAR_LINE + line[: width - 1], end="")


def _harmless(text: str) -> str:
    return re.sub(_CONTROL, lambda found: f"\\x{ord(found[0]):02x}", text)


def _to_standard_error(text: str, end: str = "\n") -> None:
    sys.stderr.flush()
    sys.stderr.buffer.write((text + end).encode(errors="backslashreplace"))
    sys.stderr.buffer.flush()

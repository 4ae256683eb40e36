"""Results go to standard output as UTF-8; progress, notes and errors go to standard error."""

import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping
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


def text_output(output: str | bytes) -> bytes:
    """Bytes go out exactly. Text ends in a newline, and cannot command the terminal."""
    if not isinstance(output, str):
        return output
    ending = "" if not output or output.endswith("\n") else "\n"
    return (harmless(output) + ending).encode(errors="backslashreplace")


def print_result(output: str | bytes, descriptor: int = 1) -> None:
    rest = memoryview(text_output(output))
    try:
        sys.stdout.flush()
        # A write that a closing pipe cuts short raises nothing; the next one does.
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Unavailable(f"cannot write the result: {error.strerror}") from None


def print_note(text: str, end: str = "\n") -> None:
    _to_standard_error(harmless(text), end)


def print_error(members: Mapping[str, Any], text: str) -> None:
    if "--json" in sys.argv[1:]:
        _to_standard_error(msgspec.json.encode(members).decode())
    else:
        print_note(f"error: {text}")


@contextmanager
def output_diverted() -> Iterator[int]:
    """What a module, a handler or their children print goes to standard error. Gives a descriptor
    of the real standard output."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield kept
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

    def __enter__(self) -> "ProgressBar | None":
        return self if sys.stderr.isatty() else None

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._due = float("inf")
        self.clear()

    def clear(self) -> None:
        with self._lock:
            if self._drawn:
                self._drawn = False
                _to_standard_error(_CLEAR_LINE, end="")

    def __call__(self, event: object) -> None:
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
            line += f"  {harmless(' '.join((message or '').split()))}"
            width = os.get_terminal_size(2).columns or 80
            _to_standard_error(_CLEAR_LINE + line[: width - 1], end="")


def harmless(text: str) -> str:
    return re.sub(_CONTROL, lambda found: f"\\x{ord(found[0]):02x}", text)


def _to_standard_error(text: str, end: str = "\n") -> None:
    sys.stderr.flush()
    sys.stderr.buffer.write((text + end).encode(errors="backslashreplace"))
    sys.stderr.buffer.flush()

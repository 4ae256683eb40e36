"""Let a run stop its children before a signal ends the process."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_ENDING = ("SIGINT", "SIGTERM", "SIGHUP")


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """The first signal unwinds the block, and later ones cannot cut its clean-up short.

    A signal that would have killed the process at once does so after the block.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [getattr(signal, name) for name in _ENDING if hasattr(signal, name)]
    previous = {number: signal.getsignal(number) for number in numbers}
    # What the program ignores, as under nohup, stays ignored.
    taken = {n: each for n, each in previous.items() if each not in (signal.SIG_IGN, None)}
    stopped_by: list[int] = []

    def unwind(number: int, frame: FrameType | None) -> None:
        if stopped_by:
            return
        stopped_by.append(number)
        handler = taken[number]
        if not callable(handler):
            raise KeyboardInterrupt
        handler(number, frame)
        stopped_by.clear()  # the program's own handler chose to go on

    for number in taken:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number, handler in taken.items():
            signal.signal(number, handler)
        if stopped_by and taken[stopped_by[0]] == signal.SIG_DFL:
            signal.raise_signal(stopped_by[0])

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
    # The program's own handlers stay, and so does what it ignores, as under nohup.
    stock = (signal.SIG_DFL, signal.default_int_handler)
    taken = {number: handler for number, handler in previous.items() if handler in stock}
    received: list[int] = []

    def unwind(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    for number in taken:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number, handler in taken.items():
            signal.signal(number, handler)
        if received and taken[received[0]] == signal.SIG_DFL:
            signal.raise_signal(received[0])

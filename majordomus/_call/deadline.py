"""When a call must stop: its time is up, or its caller has left."""

import math
from time import monotonic

from .._errors import Unavailable


class Deadline:
    """One that lies `within` another ends when that one does, at the latest."""

    __slots__ = ("_cancelled", "_end", "_seconds", "_within")

    def __init__(self, seconds: float = math.inf, within: "Deadline | None" = None) -> None:
        self._seconds: float = seconds
        self._end: float = monotonic() + seconds
        self._within = within
        self._cancelled = False
        if within is not None and within._end < self._end:
            self._seconds, self._end = within._seconds, within._end

    @property
    def seconds_left(self) -> float:
        return self._end - monotonic()

    def cancel(self) -> None:
        self._cancelled = True

    def check(self) -> None:
        """Raise `Unavailable` if the call must stop."""
        if monotonic() >= self._end:
            raise self.timed_out()
        if self._cancelled:
            raise Unavailable("the call was cancelled")
        if self._within is not None:
            self._within.check()

    def timed_out(self) -> Unavailable:
        return Unavailable(
            f"the call took longer than its limit of {self._seconds:g} s",
            remedy="ask for less, or raise the setting limits.call_seconds",
        )

"""Timing one call, and the statistics of its samples. Every time is in milliseconds."""

import math
import statistics
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from time import perf_counter

import msgspec

from .reports import Timing

ROUNDS = 5

_MOST_IN_A_ROUND = 2000
# With fewer samples than this above it, a percentile is little more than the maximum.
_SAMPLES_ABOVE = 2
_REFERENCE_STEPS = 1000
_LEAST_REFERENCE_MS = 4
_LONGEST_REFERENCE_MS = 100
_DIGITS = 4


class Effort(msgspec.Struct, frozen=True):
    """A round takes `least_ms`. To get `wanted` samples it goes on, for up to `most_ms`."""

    least_ms: float
    wanted: int
    most_ms: float


FULL = Effort(least_ms=100, wanted=8, most_ms=1200)
QUICK = Effort(least_ms=20, wanted=1, most_ms=20)


class Series:
    """The samples of one call, taken a round at a time so that several series can interleave."""

    def __init__(self, call: Callable[[], object], effort: Effort) -> None:
        self._call = call
        self._effort = effort
        self._cold = 0.0
        self._samples: list[float] = []
        self._references: list[float] = []

    def warm_up(self) -> None:
        self._cold = _time(self._call)
        _sample(self._call, msgspec.structs.replace(self._effort, wanted=1))

    def take_round(self) -> None:
        samples = _sample(self._call, self._effort)
        self._samples += samples
        self._references.append(_reference(min(self._samples)))

    def timing(self) -> Timing:
        return summarise(self._cold, self._samples, self._references)


def time_entering(open: Callable[[], AbstractContextManager[object]]) -> Timing:
    """How long it takes to enter. Leaving is not timed."""
    samples = []
    for _ in range(1 + ROUNDS):
        started = perf_counter()
        with open():
            samples.append((perf_counter() - started) * 1000)
    cold, *warm = samples
    return summarise(cold, warm, [_reference(min(warm))])


def summarise(cold: float, samples: Sequence[float], references: Sequence[float]) -> Timing:
    ordered = sorted(samples)
    return Timing(
        samples=len(ordered),
        cold_ms=_rounded(cold),
        min_ms=_rounded(ordered[0]),
        p50_ms=_rounded(statistics.median(ordered)),
        p90_ms=_percentile(ordered, 90),
        p95_ms=_percentile(ordered, 95),
        p99_ms=_percentile(ordered, 99),
        max_ms=_rounded(ordered[-1]),
        mean_ms=_rounded(statistics.mean(ordered)),
        stdev_ms=_rounded(statistics.stdev(ordered)),
        reference_ms=_rounded(min(references)),
    )


def _percentile(ordered: list[float], percent: int) -> float | None:
    """By nearest rank, so it is a time that a call really took."""
    rank = math.ceil(len(ordered) * percent / 100)
    return _rounded(ordered[rank - 1]) if len(ordered) - rank >= _SAMPLES_ABOVE else None


def _rounded(milliseconds: float) -> float:
    return float(f"{milliseconds:.{_DIGITS}g}")


def _time(call: Callable[[], object]) -> float:
    started = perf_counter()
    call()
    return (perf_counter() - started) * 1000


def _sample(call: Callable[[], object], effort: Effort) -> list[float]:
    samples: list[float] = []
    spent = 0.0
    while spent < effort.most_ms and len(samples) < _MOST_IN_A_ROUND:
        samples.append(_time(call))
        spent += samples[-1]
        if spent >= effort.least_ms and len(samples) >= effort.wanted:
            break
    return samples


def _reference(call_ms: float) -> float:
    """What a fixed loop takes just now.

    It is timed in stretches as long as the call: a busy machine lets a short stretch through
    untouched, and interrupts a long one.
    """
    stretch = min(call_ms, _LONGEST_REFERENCE_MS)
    paces: list[float] = []
    ends = perf_counter() + _LEAST_REFERENCE_MS / 1000
    while not paces or perf_counter() < ends:
        started, loops = perf_counter(), 0
        while not loops or (perf_counter() - started) * 1000 < stretch:
            sum(step * step for step in range(_REFERENCE_STEPS))
            loops += 1
        paces.append((perf_counter() - started) * 1000 / loops)
    return min(paces)

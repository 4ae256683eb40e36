"""Judge a run against a baseline. Noise only ever adds time, so one fast measurement acquits."""

from collections.abc import Callable, Sequence

from majordomus.extend import Target

from .reports import BenchSettings, Comparison, Measurement, Platform, Run, SpeedChange
from .selection import Selection

RETRIES = 3

# The largest of some figures, divided by the smallest.
_STEADY = 1.05
_UNSTEADY = 1.25

# Measures these targets again. One that fails is left out.
Remeasure = Callable[[list[Target]], Sequence[Measurement]]


def compare(
    run: Run, baseline: Run, selection: Selection, settings: BenchSettings, remeasure: Remeasure
) -> Comparison:
    before = {result.target: result for result in baseline.results}
    attempts = {result.target: [result] for result in run.results if result.target in before}
    same_host = _host(run.platform) == _host(baseline.platform)

    def suspects() -> list[Target]:
        return [
            target
            for target, measured in attempts.items()
            if _exceeds(_best(measured), _figure(before[target]), settings)
        ]

    for _ in range(RETRIES if same_host else 0):
        for result in remeasure(suspected) if (suspected := suspects()) else ():
            attempts[result.target].append(result)
    changes = {target: _change(before[target], measured) for target, measured in attempts.items()}
    excused = [
        target
        for target in suspects()
        if same_host and _machine_explains(before[target], attempts[target], settings)
    ]
    present = {result.target for result in run.results}
    present |= {Target(each.capability or "", each.transport, each.case) for each in run.failures}
    return Comparison(
        same_host=same_host,
        same_registry=run.fingerprint == baseline.fingerprint,
        threshold=settings.threshold,
        noise_floor_ms=settings.noise_floor_ms,
        compared=len(attempts),
        regressions=[changes[target] for target in suspects() if target not in excused],
        inconclusive=[changes[target] for target in excused],
        improvements=[
            each for each in changes.values() if _exceeds(each.baseline_ms, each.now_ms, settings)
        ],
        new=[result.target for result in run.results if result.target not in before],
        vanished=[each for each in before if selection.admits(each) and each not in present],
    )


def _host(platform: Platform) -> tuple[object, ...]:
    """Not the versions: a slowdown that comes with an upgrade is a regression."""
    return platform.host, platform.system, platform.cpu, platform.cores


def _figure(result: Measurement) -> float:
    return min(result.min_ms, result.p50_ms)


def _best(measured: list[Measurement]) -> float:
    return min(map(_figure, measured))


def _exceeds(slow: float, fast: float, settings: BenchSettings) -> bool:
    return slow > fast * (1 + settings.threshold) and slow - fast > settings.noise_floor_ms


def _machine_explains(
    before: Measurement, measured: list[Measurement], settings: BenchSettings
) -> bool:
    """Whether half of the measurements or more pass, once scaled to the baseline's pace.

    A call that keeps its time while the pace swings, as one that waits does, has no such excuse.
    """
    figures, paces = list(map(_figure, measured)), [each.reference_ms for each in measured]
    if max(figures) / min(figures) < _STEADY and max(paces) / min(paces) > _UNSTEADY:
        return False
    passes = [
        not _exceeds(
            _figure(each) * before.reference_ms / each.reference_ms, _figure(before), settings
        )
        for each in measured
    ]
    return 2 * sum(passes) >= len(passes)


def _change(before: Measurement, measured: list[Measurement]) -> SpeedChange:
    then, now = _figure(before), _best(measured)
    return SpeedChange(
        before.capability, before.transport, before.case, then, now, round(now / then, 3)
    )

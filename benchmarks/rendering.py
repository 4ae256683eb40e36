"""Runs and coverage as text for a terminal."""

from collections.abc import Iterator, Sequence

from majordomus.extend import Coverage, Unmeasured

from .reports import DIRECT, Comparison, Failure, Measurement, Run, SpeedChange, Timing

_STATISTICS = ("cold", "min", "p50", "p90", "p95", "p99", "max", "mean", "stdev")
_ABSENT = "-"


def render_run(run: Run) -> str:
    sections = [
        _statistics(run),
        _matrix(run),
        _unmeasured("Not measured", run.missing),
        _failures(run.failures),
        _comparison(run.comparison) if run.comparison else (),
        _footer(run),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def render_coverage(coverage: Coverage) -> str:
    counts = (
        f"{coverage.covered} of {coverage.required} required targets are covered; "
        f"{len(coverage.missing)} missing, {len(coverage.waived)} waived."
    )
    missing = _unmeasured("Missing", coverage.missing)
    return "\n".join([counts, *missing, *_unmeasured("Waived", coverage.waived)])


def _statistics(run: Run) -> Iterator[str]:
    def figures(timing: Timing) -> list[str]:
        times = [_ms(getattr(timing, f"{name}_ms")) for name in _STATISTICS]
        return [str(timing.samples), *times]

    header = ["transport", "samples", *_STATISTICS]
    if run.results:
        yield f"Times in ms; {_ABSENT} where the samples are too few for a percentile"
        rows = [[_label(each), each.transport, *figures(each)] for each in run.results]
        yield from _table([["capability [case]", *header], *rows], texts=2)
    if run.probes:
        yield "\nThe transports' own costs, in ms"
        rows = [[each.name, each.transport, *figures(each)] for each in run.probes]
        yield from _table([["probe", *header], *rows], texts=2)


def _matrix(run: Run) -> Iterator[str]:
    if not run.results:
        return
    cells: dict[str, dict[str, str]] = {}
    direct = {_label(each): each.p50_ms for each in run.results if each.transport == DIRECT}
    for result in run.results:
        cell, label = _ms(result.p50_ms), _label(result)
        if result.transport != DIRECT and label in direct:
            overhead = result.p50_ms - direct[label]
            cell += f" ({'-' if overhead < 0 else '+'}{_ms(abs(overhead))})"
        cells.setdefault(label, {})[result.transport] = cell
    for failure in run.failures:
        if failure.capability is not None:
            cells.setdefault(_label(failure), {})[failure.transport] = "FAILED"
    cached = {_label(each) for each in run.results if each.cached}
    columns = list(dict.fromkeys(name for row in cells.values() for name in row))
    rows = [
        [label + " *" * (label in cached), *(row.get(name, _ABSENT) for name in columns)]
        for label, row in cells.items()
    ]
    yield "p50 in ms" + (" (and the overhead over direct)" if direct and columns[1:] else "")
    yield from _table([["capability [case]", *columns], *rows], texts=1)
    if cached:
        yield "* It declares a cache: a process that lasts answers the samples from that."


def _unmeasured(title: str, entries: Sequence[Unmeasured]) -> Iterator[str]:
    grouped: dict[tuple[str, str], list[str]] = {}
    for entry in entries:
        grouped.setdefault((entry.capability, entry.reason), []).append(entry.transport)
    for (capability, reason), transports in grouped.items():
        yield f"{title}: {capability} on {', '.join(transports)}: {reason}"


def _failures(failures: Sequence[Failure]) -> Iterator[str]:
    grouped: dict[tuple[str, str], list[str]] = {}
    for failure in failures:
        error = f"{failure.code}: {failure.detail}"
        grouped.setdefault((_label(failure), error), []).append(failure.transport)
    for (label, error), transports in grouped.items():
        yield f"FAILED: {label} on {', '.join(transports)}: {error}"


def _comparison(comparison: Comparison) -> Iterator[str]:
    margins = f"{comparison.threshold:.0%} and {comparison.noise_floor_ms:g} ms"
    yield (
        f"Against the baseline: {_count(len(comparison.regressions), 'regression')} "
        f"past {margins}, in {_count(comparison.compared, 'target')} compared."
    )
    if not comparison.same_host:
        yield "The baseline is from another host, so this only reports."
    if not comparison.same_registry:
        yield "The registry's ids, schemas or exposures have changed since the baseline."
    slower = "REGRESSION" if comparison.same_host else "Slower"
    yield from (f"{slower}: {_change(each)}" for each in comparison.regressions)
    for each in comparison.inconclusive:
        yield f"Inconclusive: {_change(each)} is slower, but so was the machine; rerun it"
    yield from (f"Faster: {_change(each)}" for each in comparison.improvements)
    yield from (f"New: {each}" for each in comparison.new)
    yield from (f"Vanished: {each}" for each in comparison.vanished)


def _footer(run: Run) -> Iterator[str]:
    where = run.platform
    commit = f" at commit {run.commit[:12]}" if run.commit else ""
    yield (
        f"{_count(len(run.results), 'target')} measured{commit}, on {_count(where.cores, 'core')} "
        f"of {where.cpu}, {where.system}, {where.python}."
    )
    if run.saved:
        yield f"Saved in {run.saved}."
    elif run.failures:
        yield "The run failed, so it cannot be saved as a baseline."


def _change(change: SpeedChange) -> str:
    return f"{change}: {_ms(change.baseline_ms)} -> {_ms(change.now_ms)} ms ({change.ratio:.2f}x)"


def _label(entry: Measurement | Failure) -> str:
    return f"{entry.capability} [{entry.case}]" if entry.capability else entry.case


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _ms(value: float | None) -> str:
    if value is None:
        return _ABSENT
    decimals = 3 - sum(value >= bound for bound in (1, 10, 100))
    return f"{value:.{decimals}f}"


def _table(rows: list[list[str]], texts: int) -> Iterator[str]:
    """The first `texts` columns are aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [
            cell.ljust(widths[index]) if index < texts else cell.rjust(widths[index])
            for index, cell in enumerate(row)
        ]
        yield "  ".join(cells)

"""`bench run`: select, measure, compare, save."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from time import sleep

from majordomus import CallContext
from majordomus.extend import Coverage, Target

from .baselines import check_destination, read_run, write_run
from .comparison import compare
from .connections import connections
from .measuring import measure_probes, measure_targets
from .provenance import commit_of, this_platform
from .reports import FORMAT_VERSION, Failure, Measurement, Probe, Run, RunInput
from .sampling import FULL, QUICK, Effort
from .selection import Selection, select

# A burst of other work on the machine should not cover two measurements of a suspect.
_PAUSE_SECONDS = 1


def run_benchmarks(request: RunInput, call: CallContext) -> Run:
    selection = Selection(request.capability, request.transport)
    targets = select(call.registry, selection, call.caller)
    baseline = None if request.against is None else read_run(Path(request.against))
    if request.save is not None:
        check_destination(Path(request.save))
    run = Run(
        version=FORMAT_VERSION,
        registry=call.registry.name,
        fingerprint=call.registry.fingerprint,
        commit=commit_of(call.root),
        started=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        platform=this_platform(),
        quick=request.quick,
        results=[],
        missing=list(filter(selection.admits, Coverage.of(call.registry, call.caller).missing)),
    )
    runner = _Runner(call, run, QUICK if request.quick else FULL)
    runner.measure(targets, restart=not (request.quick or request.capability))
    if baseline is not None:
        run.comparison = compare(run, baseline, selection, call.settings, runner.remeasure)
    if request.save is not None and not run.failures and not _would_hide_slowdown(request, run):
        write_run(Path(request.save), run)
        run.saved = request.save
    return run


def _would_hide_slowdown(request: RunInput, run: Run) -> bool:
    """Saved over its own baseline, a slow run would make the next one pass."""
    found = run.comparison
    if not (found and found.same_host and (found.regressions or found.inconclusive)):
        return False
    return Path(request.save or "").resolve() == Path(request.against or "").resolve()


class _Runner:
    """Fills a run in, and tells the caller how far it is."""

    def __init__(self, call: CallContext, run: Run, effort: Effort) -> None:
        self._call = call
        self._run = run
        self._effort = effort
        self._done = 0
        self._total = 0
        self._note = ""
        self._told: tuple[int, str] | None = None

    def measure(self, targets: list[Target], *, restart: bool) -> None:
        transports = dict.fromkeys(target.transport for target in targets)
        self._total = len(targets) + len(transports)
        with connections(self._call.registry) as links:
            outcomes = measure_targets(links, targets, self._effort, self._watch)
            self._run.results = self._sort(outcomes)
            # A transport that did not start has failed its targets already.
            for transport in filter(links.is_open, transports):
                probes = measure_probes(
                    links, transport, self._effort, self._watch, restart=restart
                )
                for probe in probes:
                    if isinstance(probe, Probe):
                        self._run.probes.append(probe)
                    else:
                        self._run.failures.append(probe)
                self._done += 1
        self._done = self._total
        self._watch("measured")

    def remeasure(self, targets: list[Target]) -> list[Measurement]:
        """With new processes, since one process can be slow for all its life by bad luck."""
        self._total += len(targets)
        self._note = "slower than the baseline, so again: "
        sleep(_PAUSE_SECONDS)
        with connections(self._call.registry) as links:
            return self._sort(measure_targets(links, targets, self._effort, self._watch))

    def _sort(self, outcomes: Iterable[Measurement | Failure]) -> list[Measurement]:
        measured = []
        for outcome in outcomes:
            self._done += 1
            if isinstance(outcome, Measurement):
                measured.append(outcome)
            elif outcome not in self._run.failures:
                self._run.failures.append(outcome)
        return measured

    def _watch(self, subject: str) -> None:
        self._call.check_cancelled()
        if self._told != (self._done, subject):
            self._told = self._done, subject
            self._call.progress(self._done, self._total, self._note + subject)

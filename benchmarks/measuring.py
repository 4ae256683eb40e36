"""Measure targets and probes over real transports. What fails gets no figures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from typing import Any

from msgspec.structs import asdict

from majordomus import CapabilityError, InternalError
from majordomus.extend import Target

from .connections import Connections
from .reports import DIRECT, Failure, Measurement, Probe, Timing
from .sampling import ROUNDS, Effort, Series, time_entering

_PROCESS_START = "process start"

# Called between rounds, with what is being measured. It raises to stop the run.
Watcher = Callable[[str], None]


def measure_targets(
    links: Connections, targets: Sequence[Target], effort: Effort, watch: Watcher
) -> Iterator[Measurement | Failure]:
    for (capability_id, case), group in groupby(targets, lambda each: (each.capability, each.case)):
        transports = [target.transport for target in group]
        cached = links.registry.capabilities[capability_id].cache is not None
        outcomes = _measure_case(links, capability_id, case, transports, effort, watch)
        for transport in transports:
            outcome = outcomes[transport]
            if isinstance(outcome, Timing):
                yield Measurement(capability_id, transport, case, cached, **asdict(outcome))
            else:
                yield _failure(capability_id, transport, case, outcome)


def measure_probes(
    links: Connections, transport: str, effort: Effort, watch: Watcher, *, restart: bool
) -> Iterator[Probe | Failure]:
    """With `restart`, also from a server's start to its first answer, which takes seconds."""
    tick = partial(watch, f"what {transport} itself costs")
    outcomes = _interleave(links.client(transport).probes(), effort, tick)
    if restart and transport != DIRECT and _PROCESS_START not in outcomes:
        try:
            outcomes[_PROCESS_START] = time_entering(partial(links.registry.connect, transport))
        except Exception as error:
            outcomes[_PROCESS_START] = error
    for name, outcome in outcomes.items():
        if isinstance(outcome, Timing):
            yield Probe(transport, name, **asdict(outcome))
        else:
            yield _failure(None, transport, name, outcome)


def _measure_case(
    links: Connections,
    capability_id: str,
    case: str,
    transports: list[str],
    effort: Effort,
    watch: Watcher,
) -> Mapping[str, Timing | Exception]:
    tick = partial(watch, f"{capability_id} [{case}]")
    tick()
    declared = links.registry.capabilities[capability_id].cases[case]
    unreachable: dict[str, Exception] = {}
    calls: dict[str, Callable[[], Any]] = {}
    with ExitStack() as stack:
        try:
            input = stack.enter_context(declared.staged(links.registry))
        except Exception as error:
            return dict.fromkeys(transports, _setup_error(error))
        for transport in transports:
            try:
                calls[transport] = links.call_of(transport, capability_id, input, declared)
            except Exception as error:
                unreachable[transport] = error
        return {**unreachable, **_interleave(calls, effort, tick)}


def _interleave(
    calls: Mapping[str, Callable[[], object]], effort: Effort, tick: Callable[[], None]
) -> dict[str, Timing | Exception]:
    """The calls take turns, so that a slow spell of the machine falls on all of them alike."""
    running = {name: Series(call, effort) for name, call in calls.items()}
    errors: dict[str, Exception] = {}
    for step in [Series.warm_up, *[Series.take_round] * ROUNDS]:
        for name, series in list(running.items()):
            tick()
            try:
                step(series)
            except Exception as error:
                errors[name] = error
                del running[name]
    return {**errors, **{name: series.timing() for name, series in running.items()}}


def _setup_error(error: Exception) -> CapabilityError:
    kind = type(error) if isinstance(error, CapabilityError) else InternalError
    return kind(f"the case's setup failed: {_describe(error)}")


def _failure(capability_id: str | None, transport: str, case: str, error: Exception) -> Failure:
    code = error.code if isinstance(error, CapabilityError) else InternalError.code
    return Failure(capability_id, transport, case, code, _describe(error))


def _describe(error: Exception) -> str:
    """Of a foreign exception only its kind and place, since its text may hold a credential."""
    if isinstance(error, CapabilityError):
        return str(error)
    from traceback import extract_tb

    place = extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.filename}, line {place.lineno}"

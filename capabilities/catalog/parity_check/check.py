"""The parity check: the same inputs on every transport, until two of them differ."""

from collections import ChainMap, Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from msgspec.structs import replace

from majordomus import CallContext, Capability, Case, Registry
from majordomus.extend import Loader, format_path, to_json

from ..reports import Checked, Difference, Outcome, Parity, ParityInput
from .comparing import first_difference
from .lines import Line
from .selection import Inputs, generate, names_files, select
from .shrinking import shrink

_BATCH = 8

# An input, the answers to its questions, and each transport's outcome, the direct call's first.
Trial = tuple[dict[str, Any], dict[str, Any], list[Outcome]]


def check_parity(request: ParityInput, call: CallContext) -> Parity:
    capabilities, skipped = select(call.registry, request)
    generated = generate(capabilities, request)
    total = sum(len(_cases(each)) + len(generated[each.id]) for each in capabilities)
    checked, differences = [], []
    done = 0
    with Loader.of(call.registry).for_children() as registry, ExitStack() as stack:
        needed = {name for each in capabilities for name in registry.exposures(each)}
        lines = [Line(registry, name, stack) for name in registry.transports if name in needed]
        for capability in capabilities:
            own = [line for line in lines if line.transport in registry.exposures(capability)]
            agreed: Counter[str | None] = Counter()
            with ExitStack() as setups:
                for trial in _trials(registry, capability, own, generated[capability.id], setups):
                    call.check_cancelled()
                    call.progress(done := done + 1, total, capability.id)
                    if difference := _difference(capability, own, trial):
                        differences.append(difference)
                        break
                    agreed[trial[2][0].error] += 1
            errors = {code: agreed[code] for code in sorted(filter(None, agreed))}
            transports = [line.transport for line in own]
            checked.append(Checked(capability.id, transports, agreed[None], errors))
    return Parity(not differences, request.seed, checked, skipped, differences)


def _cases(capability: Capability[Any, Any]) -> list[Case]:
    """One that has answers is tried without them too, since the question must be the same error."""
    declared = capability.cases.values()
    return [*declared, *(replace(each, answers={}) for each in declared if each.answers)]


def _trials(
    registry: Registry,
    capability: Capability[Any, Any],
    lines: list[Line],
    generated: Inputs,
    setups: ExitStack,
) -> Iterator[Trial]:
    for case in _cases(capability):
        input, answers = setups.enter_context(case.staged(registry)), to_json(dict(case.answers))
        outcomes: list[Outcome] = []
        for line in lines:
            if outcomes and capability.kind == "command" and not case.repeatable:
                input = setups.enter_context(case.staged(registry))
            outcomes.append(line.ask(capability.id, input, answers))
        yield input, answers, outcomes
    # A generated input gets as far as its cases do: it has the first answer given for each key.
    answers = to_json(dict(ChainMap(*(dict(each.answers) for each in capability.cases.values()))))
    if capability.kind == "command":
        for input in generated:
            yield input, answers, [line.ask(capability.id, input, answers) for line in lines]
        return
    for start in range(0, len(generated), _BATCH):
        yield from _at_once(capability, lines, generated[start : start + _BATCH], answers)


def _at_once(
    capability: Capability[Any, Any], lines: list[Line], inputs: Inputs, answers: dict[str, Any]
) -> list[Trial]:
    for line in lines[1:]:
        line.widen()
    with ThreadPoolExecutor(len(lines)) as pool:
        pending = [pool.submit(line.ask_each, capability.id, inputs, answers) for line in lines[1:]]
        # The direct call stays on the caller's thread, as it does in the caller's own code.
        direct = [lines[0].ask(capability.id, input, answers) for input in inputs]
        outcomes = [direct, *(each.result() for each in pending)]
    return [(input, answers, [each[n] for each in outcomes]) for n, input in enumerate(inputs)]


def _difference(
    capability: Capability[Any, Any], lines: list[Line], trial: Trial
) -> Difference | None:
    input, answers, outcomes = trial
    shape = capability.output_shape
    places = [first_difference(shape, outcomes[0], outcome) for outcome in outcomes]
    odd = next((index for index, place in enumerate(places) if place is not None), None)
    if odd is None:
        return None
    pair = lines[0], lines[odd]

    def differs(candidate: dict[str, Any]) -> bool:
        one, other = (line.ask(capability.id, candidate, answers) for line in pair)
        return first_difference(shape, one, other) is not None

    remedy = f"Look at the transport {pair[1].transport}, and at state that a process keeps."
    if capability.kind == "command":
        remedy = "Each transport ran the command in turn; mark what that changes with Varies."
    elif (
        first_difference(shape, outcomes[0], pair[0].ask(capability.id, input, answers)) is not None
    ):
        remedy = "Two direct calls differ too; mark the output field with Varies."
    elif not names_files(capability):
        smallest = shrink(input, differs)
        again = [line.ask(capability.id, smallest, answers) for line in lines]
        if first_difference(shape, again[0], again[odd]) is not None:
            input, outcomes = smallest, again
    field = format_path(first_difference(shape, outcomes[0], outcomes[odd]) or ())
    names = pair[0].transport, pair[1].transport
    return Difference(capability.id, input, names, field or None, outcomes, remedy, answers)

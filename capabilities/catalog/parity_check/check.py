"""The parity check: the same inputs on every transport, until two of them differ."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from majordomus import CallContext, Capability, Registry
from majordomus.extend import Loader, format_path

from ..reports import Checked, Difference, Outcome, Parity, ParityInput
from .comparing import first_difference
from .lines import Line
from .selection import Inputs, generate, names_files, select
from .shrinking import shrink

_BATCH = 8

# An input, and what each transport answered; the direct call is the first.
Trial = tuple[dict[str, Any], list[Outcome]]


def check_parity(request: ParityInput, call: CallContext) -> Parity:
    capabilities, skipped = select(call.registry, request)
    generated = generate(capabilities, request)
    total = sum(len(each.cases) + len(generated[each.id]) for each in capabilities)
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
                    agreed[trial[1][0].error] += 1
            errors = {code: agreed[code] for code in sorted(filter(None, agreed))}
            transports = [line.transport for line in own]
            checked.append(Checked(capability.id, transports, agreed[None], errors))
    return Parity(not differences, request.seed, checked, skipped, differences)


def _trials(
    registry: Registry,
    capability: Capability[Any, Any],
    lines: list[Line],
    generated: Inputs,
    setups: ExitStack,
) -> Iterator[Trial]:
    for case in capability.cases.values():
        input = setups.enter_context(case.staged(registry))
        outcomes: list[Outcome] = []
        for line in lines:
            if outcomes and capability.kind == "command" and not case.repeatable:
                input = setups.enter_context(case.staged(registry))
            outcomes.append(line.ask(capability.id, input))
        yield input, outcomes
    if capability.kind == "command":
        for input in generated:
            yield input, [line.ask(capability.id, input) for line in lines]
        return
    for start in range(0, len(generated), _BATCH):
        yield from _at_once(capability, lines, generated[start : start + _BATCH])


def _at_once(capability: Capability[Any, Any], lines: list[Line], inputs: Inputs) -> list[Trial]:
    for line in lines[1:]:
        line.widen()
    with ThreadPoolExecutor(len(lines)) as pool:
        pending = [pool.submit(line.ask_each, capability.id, inputs) for line in lines[1:]]
        # The direct call stays on the caller's thread, as it does in the caller's own code.
        direct = [lines[0].ask(capability.id, input) for input in inputs]
        answers = [direct, *(each.result() for each in pending)]
    return [(input, [each[index] for each in answers]) for index, input in enumerate(inputs)]


def _difference(
    capability: Capability[Any, Any], lines: list[Line], trial: Trial
) -> Difference | None:
    input, outcomes = trial
    shape = capability.output_shape
    places = [first_difference(shape, outcomes[0], outcome) for outcome in outcomes]
    odd = next((index for index, place in enumerate(places) if place is not None), None)
    if odd is None:
        return None
    pair = lines[0], lines[odd]

    def differs(candidate: dict[str, Any]) -> bool:
        one, other = (line.ask(capability.id, candidate) for line in pair)
        return first_difference(shape, one, other) is not None

    remedy = f"Look at the transport {pair[1].transport}, and at state that a process keeps."
    if capability.kind == "command":
        remedy = "Each transport ran the command in turn; mark what that changes with Varies."
    elif first_difference(shape, outcomes[0], pair[0].ask(capability.id, input)) is not None:
        remedy = "Two direct calls differ too; mark the output field with Varies."
    elif not names_files(capability):
        smallest = shrink(input, differs)
        again = [line.ask(capability.id, smallest) for line in lines]
        if first_difference(shape, again[0], again[odd]) is not None:
            input, outcomes = smallest, again
    field = format_path(first_difference(shape, outcomes[0], outcomes[odd]) or ())
    names = pair[0].transport, pair[1].transport
    return Difference(capability.id, input, names, field or None, outcomes, remedy)

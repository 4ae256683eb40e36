"""Which capabilities a parity check calls, and with which generated inputs."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import filter as matching
from importlib.util import find_spec
from typing import Any

from majordomus import Capability, NotFound, Refused, Registry, Unavailable
from majordomus.extend import Mark, to_json, unknown

from ..reports import ParityInput, Skipped

Inputs = list[dict[str, Any]]


def select(
    registry: Registry, request: ParityInput
) -> tuple[list[Capability[Any, Any]], list[Skipped]]:
    ids: set[str] = set()
    for pattern in request.ids or ["*"]:
        found = matching(registry.capabilities, pattern)
        found = found or matching(registry.capabilities, f"{pattern}.*")
        if not found:
            raise NotFound(unknown("capability", pattern, registry.capabilities), field="ids")
        ids.update(found)
    chosen, skipped = [], []
    for capability in (each for each in registry.capabilities.values() if each.id in ids):
        if reason := _why_not(registry, capability, request):
            skipped.append(Skipped(capability.id, reason))
        else:
            chosen.append(capability)
    if not chosen:
        reasons = "; ".join(f"{each.capability}: {each.reason}" for each in skipped)
        raise Refused(f"there is nothing to compare. {reasons}", field="ids")
    return chosen, skipped


def generate(capabilities: list[Capability[Any, Any]], request: ParityInput) -> dict[str, Inputs]:
    """By id."""
    generated: dict[str, Inputs] = {each.id: [] for each in capabilities}
    if not request.inputs:
        return generated
    if not (find_spec("hypothesis") and find_spec("hypothesis_jsonschema")):
        raise Unavailable(
            "generating inputs needs the packages of the extra `parity`",
            remedy="pip install hypothesis hypothesis-jsonschema; or --inputs 0, for cases only",
        )
    with _scratch_for_hypothesis():
        from .strategies import generate_inputs

        for capability in (each for each in capabilities if not names_files(each)):
            cases = [to_json(case.input) for case in capability.cases.values() if not case.setup]
            schema = capability.input.schema()
            drawn = generate_inputs(schema, cases, request.inputs, request.seed)
            generated[capability.id] = [each for each in drawn if _can_be_sent(capability, each)]
    return generated


def _can_be_sent(capability: Capability[Any, Any], input: dict[str, Any]) -> bool:
    """A field that only a header fills can take no value that a header cannot carry."""
    for name, field in capability.input_shape.fields.items():
        if name in input and Mark.HEADER_ONLY in field.shape.marks:
            (text,) = field.to_texts(input[name]) or [""]
            if not (text and text == text.strip() and text.isascii() and text.isprintable()):
                return False
    return True


def _why_not(registry: Registry, capability: Capability[Any, Any], request: ParityInput) -> str:
    if not capability.runs:
        return f"it is {capability.stability}, and never runs"
    if len(registry.exposures(capability)) < 2:
        return "only the direct call carries it"
    if capability.kind == "command" and registry.runtime.is_system(capability):
        return "a system command, which is never called"
    if capability.kind == "command" and not request.commands:
        return "a command; --commands calls it"
    if not capability.cases and names_files(capability):
        return "it takes a path, which is never generated, and it has no case"
    if not capability.cases and not request.inputs:
        return "it has no case, and no input is generated"
    return ""


def names_files(capability: Capability[Any, Any]) -> bool:
    """A drawn path could name any file of this machine, to be read or overwritten."""
    return any(Mark.LOCAL_PATH in shape.marks for _, shape in capability.input_shape.walk())


@contextmanager
def _scratch_for_hypothesis() -> Iterator[None]:
    """It would leave `.hypothesis` in the current folder. Where it is in use, that is so anyway."""
    if "hypothesis" in sys.modules:
        yield
        return
    from hypothesis.configuration import set_hypothesis_home_dir

    with tempfile.TemporaryDirectory(prefix="majordomus-") as folder:
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)

"""A client for the command line: a new process for each call."""

import logging
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from majordomus import Capability, Client, Registry, Unavailable
from majordomus.extend import Launch, Loader, error_from_json

from ..children import CHILD_LOG, exposure_on
from .naming import negation_of, positional_fields
from .options import to_flags


@contextmanager
def connect(registry: Registry) -> Iterator[Client]:
    with Loader.of(registry).launch() as start:
        yield CliClient(registry, start)


class CliClient(Client):
    def __init__(self, registry: Registry, start: Launch) -> None:
        self._registry = registry
        self._start = start

    def call(self, capability_id: str, input: Mapping[str, Any]) -> Any:
        words = exposure_on(self._registry, capability_id, "cli").address.split()
        capability = self._registry.capabilities[capability_id]
        by_position, others = _by_position(capability, input)
        flags, rest = to_flags(capability, others)
        if rest:
            flags += ["--input", "-"]
        if CHILD_LOG.isEnabledFor(logging.INFO):
            flags.append("--verbose")
        if by_position:
            flags += ["--", *by_position]
        # An answer that says no has an exit status too, so the output tells which this is.
        return msgspec.json.decode(self._run([*words, "--json", *flags], rest))

    def probes(self) -> Mapping[str, Callable[[], object]]:
        return {"process start": lambda: self._run(["--help"], {})}

    def _run(self, arguments: list[str], piped: Mapping[str, Any]) -> bytes:
        done = subprocess.run(
            [*self._start.argv, *arguments],
            env=self._start.env,
            input=msgspec.json.encode(piped) if piped else b"",
            capture_output=True,
            check=False,
        )
        if done.stderr:
            CHILD_LOG.info("%s", done.stderr.decode(errors="replace").rstrip())
        if done.stdout:
            return done.stdout
        # What a handler printed comes first, and may not have ended its line.
        last = done.stderr.rstrip().rpartition(b"\n")[2]
        with suppress(msgspec.DecodeError, UnicodeError):
            raise error_from_json(msgspec.json.decode(last[last.find(b'{"code"') :], type=dict))
        shown = last.decode(errors="replace")
        raise Unavailable(f"the command ended with status {done.returncode}: {shown}")


def _by_position(
    capability: Capability[Any, Any], input: Mapping[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    """The arguments for the leading fields that go by position, and the rest of the input."""
    arguments, others = [], dict(input)
    for field in positional_fields(capability):
        given = {field.name: others[field.name]} if field.name in others else {}
        flags, _ = to_flags(capability, given)
        if not flags or negation_of(field):
            break
        arguments += flags[1::2]
        del others[field.name]
    return arguments, others

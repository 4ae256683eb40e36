"""What the global options choose: the registry, loaded on first use, and its commands."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from majordomus import Capability, InvalidInput, Registry, RegistryError, __version__
from majordomus.extend import Loader, long_lived

from .streams import output_diverted

# A system capability with this tag runs even when the registry does not load.
_DIAGNOSTIC = "diagnostic"

Words = tuple[str, ...]


class Workspace:
    def __init__(self, own_registry: str | os.PathLike[str] | None) -> None:
        self._own_registry = own_registry
        self.root: Path | None = None
        self.file: Path | None = None
        self.assignments: tuple[str, ...] = ()
        self.answers: tuple[str, ...] = ()

    @cached_property
    def program_name(self) -> str:
        return (self._own_registry and Loader(self._own_registry).name()) or "majordomus"

    def version_line(self) -> str:
        """It answers even if the registry has faults."""
        name, ours = self.program_name, f"majordomus {__version__}"
        with suppress(RegistryError):
            if version := self._loaded[0].version:
                name = f"{self._loaded[0].name} {version}"
        return ours if name == "majordomus" else f"{name}, on {ours}"

    def checked_registry(self) -> Registry:
        registry, faults = self._loaded
        if faults:
            raise RegistryError(faults)
        return registry

    def registry_to_run(self, capability: Capability[Any, Any]) -> Registry:
        return self._loaded[0] if self._is_diagnostic(capability) else self.checked_registry()

    @cached_property
    def commands(self) -> dict[Words, Capability[Any, Any]]:
        registry, faults = self._loaded
        return {
            tuple(exposure.address.split()): capability
            for capability in registry.capabilities.values()
            if (exposure := registry.exposures(capability).get("cli"))
            and (not faults or self._is_diagnostic(capability))
        }

    def next_words(self, words: Words) -> list[str]:
        return list(dict.fromkeys(each[len(words)] for each in self._below(words)))

    def about(self, words: Words) -> str:
        """A group's help: its module's description, or else what it holds."""
        modules = {self.commands[each].module for each in self._below(words)}
        description = modules.pop().description if len(modules) == 1 else ""
        return description or ", ".join(self.next_words(words))

    def _below(self, words: Words) -> list[Words]:
        return [each for each in self.commands if each[:-1][: len(words)] == words]

    def _is_diagnostic(self, capability: Capability[Any, Any]) -> bool:
        return self._loaded[0].runtime.is_system(capability) and _DIAGNOSTIC in capability.tags

    @cached_property
    def _loaded(self) -> tuple[Registry, list[str]]:
        file, settings = self.file or self._own_registry, _settings(self.assignments)
        with output_diverted(), long_lived():
            return Loader(file, self.root or ".", settings, origin="--set").diagnose()


def _settings(assignments: tuple[str, ...]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InvalidInput(
                "--set takes KEY=VALUE", remedy="write it as in --set limits.threads=8"
            )
        # The last would win, and a list of what to keep out would lose its first part in silence.
        if (key := key.strip()) in settings:
            remedy = "give it once; the items of a list go between commas"
            raise InvalidInput(f"--set {key} is given twice", remedy=remedy)
        settings[key] = value
    return settings

"""What the global options choose: the registry, loaded on first use, and its commands."""

import gc
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from majordomus import Capability, InvalidInput, Registry, RegistryError
from majordomus._config.registry_file import find_registry_file, read_blueprint, read_name
from majordomus._config.sections import CORE_SECTIONS
from majordomus._config.yaml_text import Text
from majordomus._registry import registry_for
from majordomus._service import SYSTEM_MODULES, Service, assemble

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

    def program_name(self) -> str:
        return (self._own_registry and read_name(Path(self._own_registry))) or "majordomus"

    def checked_registry(self) -> Registry:
        if self._service.faults:
            raise RegistryError(self._service.faults)
        return self._registry

    def registry_to_run(self, capability: Capability[Any, Any]) -> Registry:
        return self._registry if _is_diagnostic(capability) else self.checked_registry()

    @cached_property
    def commands(self) -> dict[Words, Capability[Any, Any]]:
        service = self._service
        return {
            tuple(exposures["cli"].address.split()): service.capabilities[name]
            for name, exposures in service.exposures.items()
            if "cli" in exposures
            and (not service.faults or _is_diagnostic(service.capabilities[name]))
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

    @cached_property
    def _service(self) -> Service:
        settings = _settings(self.assignments)
        with output_diverted():
            blueprint = read_blueprint(find_registry_file(self.file or self._own_registry))
            service = assemble(blueprint, self.root or ".", settings)
        gc.freeze()
        gc.enable()
        return service

    @cached_property
    def _registry(self) -> Registry:
        service = self._service
        if service.faults:  # the executor needs its sections, whichever of them was faulty
            from msgspec.structs import replace

            defaults = {name: section() for name, section in CORE_SECTIONS.items()}
            service = replace(service, settings={**service.settings, **defaults})
        return registry_for(service)


def _is_diagnostic(capability: Capability[Any, Any]) -> bool:
    return capability.module.id in SYSTEM_MODULES and _DIAGNOSTIC in capability.tags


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
        settings[Text.at(key, "--set")] = Text.at(value, "--set")
    return settings

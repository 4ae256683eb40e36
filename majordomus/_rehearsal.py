"""Run a registry's transports for real: what benchmarks and parity checks share."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import yaml

from ._config.registry_file import FORMAT_VERSION
from ._config.settings import PREFIX, split_secrets
from ._declaration import Case, Module, Stage
from ._errors import Refused
from ._registry import Registry, service_of, with_settings
from ._types.inputs import to_json


class Launch(msgspec.Struct, frozen=True):
    """The start of a child's command line, and its environment."""

    argv: list[str]
    env: dict[str, str]


@contextmanager
def rehearsal(registry: Registry) -> Iterator[Registry]:
    """The same registry, whose result handles are good in each of its child processes too."""
    with (
        tempfile.TemporaryDirectory(prefix="majordomus-") as folder,
        with_settings(registry, {"results.dir": folder}) as rehearsed,
    ):
        yield rehearsed


@contextmanager
def case_input(registry: Registry, case: Case) -> Iterator[dict[str, Any]]:
    """A case's input as JSON. What its setup made lasts until the block ends."""
    if case.setup is None:
        yield to_json(case.input)
        return
    with tempfile.TemporaryDirectory(prefix="majordomus-") as folder:
        yield to_json(case.setup(Stage(Path(folder), registry)))


@contextmanager
def launch(registry: Registry, settings: Mapping[str, Any] | None = None) -> Iterator[Launch]:
    """How to start `majordomus` on this registry, with its settings as they are now.

    `settings` replaces keys, by section. The child reads a file made for it, because a registry
    may have none, and because the command line would show its settings to every user.
    """
    service = service_of(registry)
    plain, secrets = split_secrets(service.settings)
    for section, values in (settings or {}).items():
        plain[section] |= values
    homes = dict(_home(module) for module in service.blueprint.modules)
    folders = [folder for folder in homes.values() if folder]
    for path in service.blueprint.transports.values():
        folders += filter(None, [_import_root(str(path))])
    document = {
        "version": FORMAT_VERSION,
        "name": registry.name,
        "modules": list(homes),
        "transports": {name: str(path) for name, path in service.blueprint.transports.items()},
        "settings": plain,
    }
    env = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    if folders:
        search_path = [*folders, *filter(None, [env.get("PYTHONPATH")])]
        env["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(search_path))
    with tempfile.TemporaryDirectory(prefix="majordomus-") as folder:
        file = Path(folder, "registry.yaml")
        file.write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
        # -P keeps the current folder off the path, where it could shadow the package.
        program = [sys.executable, "-P", "-m", "majordomus"]
        yield Launch([*program, "-C", str(registry.root), "--registry", str(file)], env | secrets)


def _home(module: Module) -> tuple[str, str | None]:
    """The name to import a module by, and the folder that a child needs on its path for that."""
    home = sys.modules.get(module.home)
    file = getattr(home, "__file__", None)
    if home is None or file is None or not any(each is module for each in vars(home).values()):
        raise Refused(
            f"a child process cannot import the module {module.id!r}",
            remedy="declare it at the top level of a Python file",
        )
    if module.home == "__main__":
        return Path(file).stem, str(Path(file).resolve().parent)
    return module.home, _import_root(module.home)


def _import_root(name: str) -> str | None:
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None or name.startswith("majordomus.") or "site-packages" in file:
        return None
    return str(Path(file).resolve().parents[name.count(".") + file.endswith("__init__.py")])

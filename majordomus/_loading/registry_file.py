"""`registry.yaml`: which modules and transports make up a service, and their settings."""

import os
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from .._config.documents import convert_document, fold
from .._config.yaml_text import MAX_BYTES, parse_yaml
from .._errors import RegistryError, unknown
from .._module import Module
from .._types.json_values import to_json
from .importing import import_middleware, import_modules

FORMAT_VERSION = 1
REGISTRY_VARIABLE = "MAJORDOMUS_REGISTRY"
MOUNTS_HOME = "majordomus.capabilities.mounts"
OUR_TRANSPORTS = {name: f"majordomus.transports.{name}" for name in ("http", "cli", "mcp")}

# Each key's type, and how it is written. The first three are required, but mounts may
# stand in for modules.
_KEYS: dict[str, tuple[type, str]] = {
    "version": (str, f"version: {FORMAT_VERSION}"),
    "name": (str, "name: demo"),
    "modules": (list, "modules: [hello]"),
    "app_version": (str, "app_version: 1.2.0"),
    "description": (str, "description: What the service does"),
    "env_prefix": (str, "env_prefix: DEMO_"),
    "middleware": (list, "middleware: [audit.record]"),
    "mounts": (dict, "mounts: {git: {command: [mcp-server-git]}}"),
    "mounts_lock": (str, "mounts_lock: registry.lock"),
    "transports": (dict, "transports: {http: majordomus.transports.http}"),
    "settings": (dict, "settings: {module: {key: value}}"),
}
_REQUIRED = ("version", "name", "modules")


class Blueprint(msgspec.Struct, frozen=True):
    """A registry before its checks. `faults` are those that reading it has already shown.

    `mounted` are the modules that mounts gave. `mounting` are the keys that give them again.
    """

    name: str
    modules: tuple[Module, ...]
    transports: Mapping[str, str]
    middleware: tuple[Callable[..., Any], ...] = ()
    version: str | None = None
    description: str = ""
    settings: Mapping[str, Any] = {}
    file: Path | None = None
    faults: tuple[str, ...] = ()
    env_prefix: str | None = None
    mounted: tuple[Module, ...] = ()
    mounting: Mapping[str, Any] = {}


def find_registry_file(path: str | os.PathLike[str] | None) -> Path:
    """Never the current folder's: it names code to run, and the folder may be a stranger's."""
    if chosen := path or os.environ.get(REGISTRY_VARIABLE):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    package = Path(__file__).parent.parent
    built = package / "registry.yaml"
    return built if built.exists() else package.parent / "registry.yaml"  # an editable install


def read_blueprint(file: Path) -> Blueprint:
    faults: list[str] = []
    keys = _read_keys(file, faults)
    modules: list[Module] = []
    for name in keys.get("modules", ()):
        if isinstance(name, str) and name:
            modules += import_modules(name, file.parent, faults)
        else:
            faults.append(f"{file}: modules: each is the name of a Python module, such as hello")
    middleware = [
        import_middleware(each, file.parent, faults) for each in keys.get("middleware", ())
    ]
    transports = keys.get("transports", OUR_TRANSPORTS)
    name = str(keys.get("name", "majordomus"))
    mounted, mounting = _mount(keys, file, name, faults) if keys.get("mounts") else ([], {})
    return Blueprint(
        name=name,
        modules=tuple(dict.fromkeys(modules)),
        transports={str(name): path or "" for name, path in transports.items()},
        middleware=tuple(filter(None, middleware)),
        version=str(keys.get("app_version", "")) or None,
        description=str(keys.get("description", "")),
        settings=keys.get("settings", {}),
        file=file,
        faults=tuple(faults),
        env_prefix=keys.get("env_prefix"),
        mounted=tuple(mounted),
        mounting=mounting,
    )


def _mount(
    keys: dict[str, Any], file: Path, registry_name: str, faults: list[str]
) -> tuple[list[Module], dict[str, Any]]:
    """The mounts' modules, and their keys with every path absolute."""
    home, specs = import_module(MOUNTS_HOME), {}
    for name, given in keys["mounts"].items():
        if slips := [f"{name.place}: {each}" for each in home.entry_faults(name, given)]:
            faults += slips
            continue
        try:
            spec = convert_document(given, home.MountSpec, name.place, ("mounts", name))
        except RegistryError as error:
            faults += error.faults
        else:
            specs[str(name)] = msgspec.structs.replace(spec, cwd=spec.cwd or file.parent)
    lock = file.parent / keys.get("mounts_lock", f"{file.stem}.lock")
    mounting = {"mounts": to_json(specs), "mounts_lock": str(lock)}
    return home.modules_for(specs, lock, registry_name, faults), mounting


def _read_keys(file: Path, faults: list[str]) -> dict[str, Any]:
    """The well-formed keys. It goes on past a fault, so that one run shows them all."""
    if file.suffix == ".py" and os.path.isfile(file):  # a service of one file needs no other
        if "." not in file.stem:
            return {"name": file.stem, "modules": [file.stem]}
        faults.append(f"{file}: Python cannot import a name with a second dot; rename the file")
        return {}
    try:
        with file.open("rb") as stream:
            document = parse_yaml(stream.read(MAX_BYTES + 1), str(file), str(file.parent))
    except OSError as error:
        remedy = f"name a registry file with --registry or {REGISTRY_VARIABLE}"
        faults.append(f"{file}: cannot be read: {error.strerror}; {remedy}")
        return {}
    except RegistryError as error:
        faults += error.faults
        return {}
    if not isinstance(document, dict):
        faults.append(f"{file}: expected the keys {', '.join(_REQUIRED)}")
        return {}
    keys: dict[str, Any] = {}
    for key, value in document.items():
        name = fold(key)
        if name not in _KEYS:
            faults.append(f"{key.place}: {unknown('key', str(key), _KEYS)}")
        elif name in keys:
            faults.append(f"{key.place}: the key {name!r} is given twice; remove one")
        elif name in ("modules", "middleware") and not isinstance(value, list | dict):
            keys[name] = [value] if value else []
        elif isinstance(value, _KEYS[name][0]):
            keys[name] = value
        elif value is not None or name in _REQUIRED:
            faults.append(f"{key.place}: {name}: write it as in `{_KEYS[name][1]}`")
    present = {fold(key) for key in document} | ({"modules"} if keys.get("mounts") else set())
    faults += [
        f"{file}: the key {name!r} is required; add `{_KEYS[name][1]}`"
        for name in _REQUIRED
        if name not in present
    ]
    if (version := keys.get("version")) not in (None, f"{FORMAT_VERSION}", f"{FORMAT_VERSION}.0"):
        faults.append(
            f"{version.place}: version {version} is not one that this release reads; "
            f"upgrade majordomus, or write `version: {FORMAT_VERSION}`"
        )
        return {}
    return keys


def read_name(file: Path) -> str | None:
    """The registry's name alone, with no code imported."""
    name = _read_keys(file, []).get("name")
    return name and str(name)

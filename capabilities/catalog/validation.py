"""Assemble a registry again, and say what is wrong with it."""

import os
import re
import sys
from pathlib import Path

from majordomus import Caller, Registry
from majordomus.extend import Loader

from .reports import Validation

_ABSOLUTE_PATH = r"(?<![\w./\\-])((?:[A-Za-z]:)?[/\\][^\s/\\:;,()'\"]+)[^\s:;,()'\"]*"
_HIDDEN = "a fault concerns a capability that this token may not use; ask the operator"


def validate_anew(registry: Registry, caller: Caller) -> Validation:
    loader = Loader.of(registry)
    loaded, found = loader.diagnose(thorough=True)
    hidden = [each.id for each in loaded.capabilities.values() if not caller.may_use(each)]
    faults = [_HIDDEN if _names_any(fault, hidden) else fault for fault in found]
    if not caller.local:
        faults = [_without_folders(fault, loader) for fault in faults]
    return Validation(valid=not faults, faults=faults)


def _names_any(fault: str, ids: list[str]) -> bool:
    return not set(re.findall(r"\w+\.\w+", fault)).isdisjoint(ids)


def _without_folders(fault: str, loader: Loader) -> str:
    """Known folders go first, because their names may hold spaces."""
    folders = [loader.root, Path(os.path.expanduser("~")), *map(Path, sys.path)]
    if loader.file:
        folders.append(loader.file.parent)
    names = {str(folder) for folder in folders if folder.is_absolute() and folder.name}
    for name in sorted(names, key=len, reverse=True):
        fault = re.sub(rf"(?<![\w./\\-]){re.escape(name + os.sep)}", "", fault)
    return re.sub(_ABSOLUTE_PATH, _file_name, fault)


def _file_name(match: re.Match[str]) -> str:
    """A route looks like a path, but its first part is no folder of this machine."""
    return Path(match[0]).name if os.path.exists(match[1]) else match[0]

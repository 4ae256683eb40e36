"""From the registry file's entries to mounts: by the lock file, or else by asking."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from majordomus import RegistryError

from .lock_file import read_lock
from .mount import Mount
from .offers import Offering
from .spec import MountSpec


def load_mounts(
    specs: Mapping[str, MountSpec], lock_file: Path, registry_name: str, faults: list[str]
) -> list[Mount]:
    mounts = [Mount(name, spec, registry_name) for name, spec in specs.items()]
    try:
        locked = read_lock(lock_file)
    except RegistryError as error:
        faults += error.faults
        return mounts
    for mount in mounts:
        offering = locked.get(mount.id)
        # A command and a URL of MCP offer alike, so the one may stand in for the other.
        if offering and (offering.kind == "openapi") == (mount.spec.kind == "openapi"):
            mount.is_locked = True
            faults += mount.adopt(offering)
    if unlocked := [mount for mount in mounts if not mount.is_locked]:
        faults += adopt_what_is_offered(unlocked)
    return mounts


def adopt_what_is_offered(mounts: list[Mount]) -> list[str]:
    """Gives the faults. A mount that is down is none: it has an `outage`, and no capability."""
    from .asking import ask_all

    faults = []
    for mount, answer in zip(mounts, ask_all(mounts), strict=True):
        if isinstance(answer, Offering):
            faults += mount.adopt(answer)
        else:
            mount.outage = answer.detail
            _warn_once(answer.detail)
    return faults


@cache
def _warn_once(text: str) -> None:
    """One command may load its registry several times."""
    import logging

    logging.getLogger("majordomus").warning("%s", text)

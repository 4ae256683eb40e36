"""`mounts lock`."""

from pathlib import Path

from majordomus import NotFound, Unavailable
from majordomus.extend import unknown

from .asking import ask_all
from .lock_file import read_lock, write_lock
from .mount import Mount
from .naming import OfferNames
from .offers import Offering
from .reports import Locked, LockedMount


def lock_mounts(mounts: list[Mount], names: list[str], file: Path) -> Locked:
    known = [mount.id for mount in mounts]
    for name in names:
        if name not in known:
            raise NotFound(unknown("mount", name, known), field="names")
    offerings = read_lock(file)
    asked = [mount for mount in mounts if not names or mount.id in names]
    report, failures = [], []
    for mount, answer in zip(asked, ask_all(asked), strict=True):
        if isinstance(answer, Offering):
            offerings[mount.id] = answer
            chosen = OfferNames(mount.spec, answer)
            report.append(LockedMount(mount.id, len(chosen.chosen), chosen.skipped))
        else:
            failures.append(answer.detail)
    if failures:
        remedy = "nothing was written; mend that, or name the mounts to lock"
        raise Unavailable("; ".join(failures), remedy=remedy)
    write_lock(file, {name: offerings[name] for name in known if name in offerings})
    return Locked(str(file), report)

"""Where a run was made, and of which commit."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

import pygit2

from majordomus import __version__

from .reports import Platform


def this_platform() -> Platform:
    has_affinity = hasattr(os, "sched_getaffinity")
    return Platform(
        host=platform.node(),
        system=f"{platform.system()} {platform.machine()}",
        cpu=_cpu(),
        cores=len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1,
        python=f"{platform.python_implementation()} {platform.python_version()}",
        majordomus=__version__,
    )


def commit_of(root: Path) -> str | None:
    try:
        return str(pygit2.Repository(str(root)).head.target)
    except (pygit2.GitError, OSError, KeyError, ValueError):
        return None


def _cpu() -> str:
    with suppress(OSError):
        listing = Path("/proc/cpuinfo").read_text(errors="replace")
        if model := re.search(r"^model name\s*: (.+)", listing, re.MULTILINE):
            return model[1].strip()
    return platform.processor() or platform.machine()

"""The benchmark run that the operator saved, as far as one caller may see it."""

import json
from collections.abc import Container
from pathlib import Path
from typing import Any

import msgspec

from majordomus import Registry

_REMEDY = "make one with `bench run --save FILE`"
_SHOWN = ("version", "commit", "fingerprint", "started", "quick")
_TARGET = ("capability", "transport", "case")


class SavedRun(msgspec.Struct, frozen=True):
    """The run, or why the file gives none. With no file set, it has neither."""

    run: dict[str, Any] | None = None
    fault: str | None = None


def saved_run_of(registry: Registry, usable: Container[str]) -> SavedRun:
    """Read on each request, so that a new run shows without a restart."""
    file = getattr(registry.runtime.settings.get("bench"), "saved_run", None)
    if file is None:
        return SavedRun()
    try:
        # Unlike msgspec, this reads a BOM and UTF-16, which a Windows shell's `>` writes.
        run = json.loads(Path(file).read_bytes())
    except OSError as error:
        return SavedRun(fault=f"bench.saved_run cannot be read: {error.strerror}; {_REMEDY}")
    except (ValueError, RecursionError):
        return SavedRun(fault=f"bench.saved_run is not JSON; {_REMEDY}")
    if not isinstance(run, dict) or not isinstance(run.get("results"), list):
        return SavedRun(fault=f"bench.saved_run has no list of results; {_REMEDY}")
    shown = {key: run[key] for key in _SHOWN if key in run}
    # A failure's message was written for the operator, and may name the server's files.
    failures = [
        {key: each.get(key) for key in _TARGET} for each in _admitted(run.get("failures"), usable)
    ]
    return SavedRun({**shown, "results": _admitted(run["results"], usable), "failures": failures})


def _admitted(entries: object, usable: Container[str]) -> list[dict[str, Any]]:
    if not isinstance(entries, list):
        return []
    records = [each for each in entries if isinstance(each, dict)]
    return [each for each in records if str(each.get("capability")) in usable]

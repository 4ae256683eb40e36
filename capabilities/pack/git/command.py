"""Running the `git` program so that it does no more than it is told."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from ..errors import Unusable
from ..paths.names import decode_path, show
from .repository import no_repository

# Left alone, git runs the repository's fsmonitor, rewrites the index, and fetches absent blobs.
_OPTIONS = ("--no-pager", "--no-replace-objects", "-c", "core.fsmonitor=false")
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    # For a git too old to know the line above: no transport is allowed.
    "GIT_ALLOW_PROTOCOL": "",
    "LC_ALL": "C",
}


def run_git(folder: Path, *arguments: str, environment: Mapping[str, str] = {}) -> bytes:
    process = start_git(folder, *arguments, errors=subprocess.PIPE, environment=environment)
    output, complaint = process.communicate()
    if process.returncode == 0:
        return output
    if b"not a git repository" in complaint:
        raise no_repository()
    said = show(" ".join(decode_path(complaint).split()))
    raise Unusable(f"git cannot read the repository: {said}", remedy="see `git status`")


def start_git(
    folder: Path,
    *arguments: str,
    errors: int,
    output: int | IO[bytes] = subprocess.PIPE,
    environment: Mapping[str, str] = {},
    detached: bool = False,
) -> subprocess.Popen[bytes]:
    """If `detached`, it has no terminal to ask on, and can be ended with all that it starts."""
    # A hook's GIT_DIR or GIT_INDEX_FILE would point git at another repository.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
    }
    try:
        return subprocess.Popen(
            ["git", *_OPTIONS, "-C", folder, *arguments],
            env={**inherited, **_ENVIRONMENT, **environment},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=errors,
            start_new_session=detached,
        )
    except OSError:
        raise Unusable(
            "this repository needs the `git` program, which is not installed",
            remedy="install git",
        ) from None

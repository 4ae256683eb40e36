"""Bare clones of remote repositories, kept in the cache. Nothing is checked out, so nothing runs.

A URL has up to two: one with the tips that were asked for, and one with the whole history.
"""

import hashlib
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import SourceNotFound
from ..inputs import PackCall
from ..locks import turn_at
from ..paths.names import encode_path, show
from .command import run_git
from .refs import REF_REMEDY
from .remote import Remote, Unreachable

# A commit's id, a step from a name, or a name that only a clone has.
_NEEDS_HISTORY = re.compile(r"[0-9a-fA-F]{4,}\Z|origin/|.*[~^:@]")
_DEFAULT_BRANCH = "refs/default"
_HISTORY = (
    f"+HEAD:{_DEFAULT_BRANCH}",
    "+refs/heads/*:refs/heads/*",
    "+refs/heads/*:refs/remotes/origin/*",
    "+refs/tags/*:refs/tags/*",
)
_FETCH = ("fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_KEPT_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Clone:
    git_dir: Path
    # What the caller's ref is called in it.
    ref: str
    # Why it could not be brought up to date.
    stale: str | None = None


def update_clone(
    remote: Remote, cache: Path, call: PackCall, *, ref: str, history: bool, fresh_seconds: float
) -> Clone:
    """The clone, at most `fresh_seconds` behind the server; or older, if that does not answer."""
    history = history or bool(_NEEDS_HISTORY.match(ref))
    folder = cache / f"{_digest(remote.url)}-{'history' if history else 'tips'}"
    local = ref if history else f"refs/tags/{_digest(ref)}"
    git_dir, stamp = folder / "git", folder / ("fetched" if history else f"fetched-{_digest(ref)}")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with turn_at(folder, call.check_cancelled):
        folder.touch()
        has_it = stamp.exists() and git_dir.exists()
        if has_it and 0 <= time.time() - stamp.stat().st_mtime < fresh_seconds:
            return Clone(git_dir, local)
        try:
            _fetch(remote, git_dir, call, None if history else (ref, local))
        except Unreachable as failure:
            if not has_it:
                raise
            return Clone(git_dir, local, failure.detail)
        stamp.touch()
    _remove_unused(cache)
    return Clone(git_dir, local)


def _fetch(remote: Remote, git_dir: Path, call: PackCall, tip: tuple[str, str] | None) -> None:
    """One ref under a local name, or without `tip`, every branch and tag."""
    call.progress(0, None, "cloning: asking the server")
    name, oid = _find(remote, git_dir.parent, call, tip[0] if tip else "HEAD")
    if not git_dir.exists():
        _create(git_dir, "sha256" if len(oid) == 64 else "sha1")
    # It is our turn, so this can only be left by a fetch that was killed.
    (git_dir / "shallow.lock").unlink(missing_ok=True)
    place = f"--git-dir={git_dir}"
    if tip is None:
        remote.run(git_dir, call, place, *_FETCH, "--prune", "--", remote.url, *_HISTORY)
    elif not run_git(git_dir, place, "for-each-ref", tip[1]).startswith(oid.encode()):
        remote.run(
            git_dir, call, place, *_FETCH, "--depth=1", "--", remote.url, f"+{name}:{tip[1]}"
        )


def _find(remote: Remote, folder: Path, call: PackCall, ref: str) -> tuple[str, str]:
    """The full name of a branch or tag on the server, and its id."""
    names = [f"refs/tags/{ref}", f"refs/heads/{ref}"]
    if ref == "HEAD" or ref.startswith(("refs/heads/", "refs/tags/")):
        names = [ref]
    listing = remote.run(folder, call, "ls-remote", "--", remote.url, *names)
    rows = (row.partition("\t") for row in listing.decode(errors="replace").splitlines())
    offered = {name: oid for oid, _, name in rows}
    for name in names:
        if name in offered:
            return name, offered[name]
    if ref == "HEAD":
        detail = f"{remote.url} is empty, or has no default branch"
        raise SourceNotFound(detail, field="repo", remedy="give one of its branches as `ref`")
    detail = f"{remote.url} has no branch or tag '{show(ref)}'"
    raise SourceNotFound(detail, field="ref", remedy=REF_REMEDY)


def _create(git_dir: Path, object_format: str) -> None:
    """Beside its place, so that a half-made repository never stands there."""
    fresh = git_dir.with_name("new")
    shutil.rmtree(fresh, ignore_errors=True)
    options = ("--bare", "--template=", f"--object-format={object_format}")
    run_git(fresh.parent, "init", *options, fresh.name)
    run_git(fresh, f"--git-dir={fresh}", "symbolic-ref", "HEAD", _DEFAULT_BRANCH)
    fresh.rename(git_dir)


def _remove_unused(cache: Path) -> None:
    for folder in [*cache.glob("*-tips"), *cache.glob("*-history")]:
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(folder)


def _digest(text: str) -> str:
    return hashlib.sha256(encode_path(text)).hexdigest()[:32]

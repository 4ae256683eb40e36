"""The commits that a caller may name."""

from majordomus import Refused

from ..errors import SourceNotFound
from ..paths.names import show
from .plain import PlainFolder
from .repository import Repository

REF_REMEDY = "name a branch, a tag, or a commit on one"


def check_ref(ref: str, field: str) -> None:
    if ref.startswith("-") or show(ref) != ref:
        raise Refused(f"'{show(ref)}' cannot be a ref", field=field, remedy=REF_REMEDY)


def published_commit(repository: Repository, ref: str, field: str) -> str:
    """The commit of `ref`. A stash or a dropped commit may hold what was never meant to be seen."""
    check_ref(ref, field)
    commit = repository.resolve(ref) if ref else None
    if commit is None:
        raise _no_commit(repository, ref, field)
    if not repository.is_reachable(commit):
        raise Refused(
            f"'{ref}' is not reachable from HEAD, a branch or a tag", field=field, remedy=REF_REMEDY
        )
    return commit


def _no_commit(repository: Repository, ref: str, field: str) -> SourceNotFound:
    detail, remedy = f"the ref '{ref}' names no commit", REF_REMEDY
    if isinstance(repository, PlainFolder):
        detail = "the folder is not a git repository, so it has no commits"
        remedy = f"leave `{field}` out, or name a repository with -C"
    elif repository.workdir is not None and (repository.git_dir / "shallow").exists():
        remedy += "; this clone is shallow, so it may need `git fetch --unshallow`"
    return SourceNotFound(detail, field=field, remedy=remedy)

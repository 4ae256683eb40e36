"""The commits that a caller may name."""

from majordomus import Refused

from ..errors import SourceNotFound
from ..paths.names import show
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
        raise SourceNotFound(f"the ref '{ref}' names no commit", field=field, remedy=REF_REMEDY)
    if not repository.is_reachable(commit):
        raise Refused(
            f"'{ref}' is not reachable from HEAD, a branch or a tag", field=field, remedy=REF_REMEDY
        )
    return commit

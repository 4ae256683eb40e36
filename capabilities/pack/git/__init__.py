"""Reading git, and only reading: through libgit2, else through the `git` program."""

from pathlib import Path

from ..errors import SourceNotFound
from .repository import Repository, hooks_index


def open_repository(root: Path) -> Repository:
    """The repository that holds the folder `root`."""
    from .library import open_with_library

    if root.is_file():
        remedy = "give -C its folder, and name the file in `paths`"
        raise SourceNotFound("the repository's path is a file, not a folder", remedy=remedy)
    if not root.is_dir():
        raise SourceNotFound(
            "there is no git repository: its folder does not exist", remedy="check -C"
        )
    repository = open_with_library(root)
    if repository is not None:
        if hooks_index(repository.git_dir) is None:
            return repository
        repository.close()
    from .program import ProgramRepository

    return ProgramRepository(root)

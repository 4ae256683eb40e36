"""A folder that is no repository, as one in which nothing is tracked yet."""

from pathlib import Path

from .repository import CommitMessage, GitEntry


class PlainFolder:
    def __init__(self, root: Path) -> None:
        self.workdir: Path | None = root.resolve()
        self.git_dir = root.resolve() / ".git"
        self.index_file = self.git_dir / "index"
        self.null_id = "0" * 40

    def configuration(self) -> dict[str, str | None]:
        return {}

    def index(self) -> list[GitEntry]:
        return []

    def index_matches(self, commit: str, entries: list[GitEntry]) -> bool:
        return False

    def tree(self, commit: str) -> list[GitEntry]:
        return []

    def resolve(self, ref: str) -> str | None:
        return None

    def is_reachable(self, commit: str) -> bool:
        return False

    def merge_base(self, one: str, other: str) -> str | None:
        return None

    def log(self, base: str, tip: str, most: int) -> list[CommitMessage]:
        return []

    def has(self, oid: str) -> bool:
        return False

    def size(self, oid: str) -> int | None:
        return None

    def read(self, oid: str) -> bytes | None:
        return None

    def close(self) -> None:
        pass

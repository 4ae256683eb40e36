"""A named stretch of a file: a function, a class, a type or a section."""

from msgspec import Struct

_LONGEST_SIGNATURE = 160


class Definition(Struct, frozen=True, array_like=True, gc=False):
    # Its own name, after those of the definitions that hold it.
    names: tuple[str, ...]
    signature: str
    depth: int
    # Lines count from 1. `start` takes in comments and decorators; `line` is that of the name.
    start: int
    line: int
    end: int

    @property
    def symbol(self) -> str:
        return ".".join(self.names)


def one_line(text: str) -> str:
    line = " ".join(text.split())
    if len(line) <= _LONGEST_SIGNATURE:
        return line
    return line[:_LONGEST_SIGNATURE].rsplit(" ", 1)[0] + " …"


def split_lines(text: str) -> list[str]:
    """Lines with their ends, as git counts them: `str.splitlines` also breaks at a form feed."""
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + ([last] if last else [])

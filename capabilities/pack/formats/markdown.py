"""The block that carries one file in a shard: how it is written, counted and read back.

    ## `src/main.rs`

    ```rust
    fn main() {}
    ```

The fence is longer than any run of backticks in the content. Content that does not end a line gets
a line break, and the opening fence says `no-final-newline`. A shard is its blocks and nothing else.
"""

import re
from collections.abc import Iterator

from majordomus.text import Tokenizer

INDEX_FILE = "00-INDEX.md"

_SHORTEST_FENCE = 3
_NO_FINAL_NEWLINE = " no-final-newline"
_OPENING = re.compile(rb"## `([^`\n]+)`\n\n(`{3,})[a-z]+(%b)?\n" % _NO_FINAL_NEWLINE.encode())

# No piece of o200k_base spans a seam, so counts add up across one. A match ends at a seam:
# after a line break, before a visible character but `/`; or at the end of an ASCII word.
_AFTER_WORD = r"[\x00-&(-/:-@\[-`{-\x7f]"
_SEAM = re.compile(rf"\n(?=[!-.0-~])|[A-Za-z0-9](?={_AFTER_WORD})")
_EDGE = 512

_OWN_NAMES = "c cpp css diff go html java json jsx lua php rst scss sql swift toml tsx vue xml yaml"
_LANGUAGES = {
    **{name: name for name in _OWN_NAMES.split()},
    "cc": "cpp",
    "cs": "csharp",
    "ex": "elixir",
    "h": "c",
    "hpp": "cpp",
    "js": "javascript",
    "kt": "kotlin",
    "md": "markdown",
    "mjs": "javascript",
    "py": "python",
    "pyi": "python",
    "rb": "ruby",
    "rs": "rust",
    "sh": "bash",
    "ts": "typescript",
    "yml": "yaml",
}


class Malformed(Exception):
    """From `position` on, the shard is not made of whole blocks."""

    def __init__(self, position: int) -> None:
        super().__init__(position)
        self.position = position


def fence_length(content: bytes) -> int:
    if b"```" not in content:
        return _SHORTEST_FENCE
    return max(map(len, re.findall(rb"```+", content))) + 1


def is_open_ended(content: bytes) -> bool:
    return bool(content) and not content.endswith(b"\n")


def opening(name: str, fence: int, open_ended: bool) -> str:
    """A block up to its first line break. It ends in a letter, so a seam follows it."""
    language = _LANGUAGES.get(name.rpartition(".")[2].lower(), "text")
    return f"## `{name}`\n\n{'`' * fence}{language}{_NO_FINAL_NEWLINE if open_ended else ''}"


def closing(fence: int, open_ended: bool) -> str:
    return ("\n" if open_ended else "") + "`" * fence + "\n\n"


def block(name: str, content: bytes, fence: int) -> bytes:
    open_ended = is_open_ended(content)
    start, end = opening(name, fence, open_ended), closing(fence, open_ended)
    return b"%b\n%b%b" % (start.encode(), content, end.encode())


def count_body(text: str, tokens: int, end: str, tokenizer: Tokenizer) -> int:
    """A block's tokens after its opening, given those of `text`: only its edges are counted.

    It is exact in `o200k_base`, and an estimate in a vocabulary that has other seams.
    """
    count = tokenizer.count
    first = _SEAM.search("\n" + text[:_EDGE])
    start = max(len(text) - _EDGE, 0)
    ending = text[start:] + end[0]
    last = len(ending) - 1 if ending.endswith("\n`") else _last_seam(ending)
    if first is None or last is None or first.end() - 1 > start + last:
        return count("\n" + text + end)
    head, tail = text[: first.end() - 1], text[start + last :]
    return count("\n" + head) + (tokens - count(head) - count(tail)) + count(tail + end)


def read_blocks(shard: bytes) -> Iterator[tuple[str, bytes]]:
    """Each file's name and exact bytes."""
    position = 0
    while position < len(shard):
        start = _OPENING.match(shard, position)
        end = -1 if start is None else shard.find(b"\n%b\n\n" % start[2], start.end() - 1)
        if start is None or end < 0:
            raise Malformed(position)
        yield start[1].decode(errors="replace"), shard[start.end() : end if start[3] else end + 1]
        position = end + len(start[2]) + 3


def _last_seam(text: str) -> int | None:
    return max((seam.end() for seam in _SEAM.finditer(text)), default=None)

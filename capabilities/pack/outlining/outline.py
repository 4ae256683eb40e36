"""A file's definitions, and the passages that its lines fall into."""

from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from .definitions import Definition
from .grammars import MARKDOWN
from .headings import PROSE_CELL, find_cell_sections, find_sections

# A syntax tree takes some tens of times the memory of its text.
_LARGEST_PARSED = 1024 * 1024
# A definition up to this size is one passage. A longer one is cut into blocks, as other text is.
_WHOLE_CHARS = 5000
_BLOCK_CHARS = 1600


class Passage(Struct, frozen=True, array_like=True, gc=False):
    """Lines that are ranked and shown together."""

    start: int
    end: int
    # The innermost definition that holds it.
    owner: Definition | None


def find_definitions(text: str, language: str | None) -> list[Definition]:
    """In the order of the file, each before those inside it."""
    if len(text) > _LARGEST_PARSED:
        return []
    if language == MARKDOWN:
        return find_sections(text)
    sections = find_cell_sections(text) if f"\n{PROSE_CELL}\n" in f"\n{text}" else []
    if language is None:
        return sections
    from .syntax import parse_definitions

    return sorted(sections + parse_definitions(text, language), key=lambda each: each.start)


def cut_passages(lines: list[str], definitions: list[Definition]) -> list[Passage]:
    """Every line is in just one passage. Blank lines and closing brackets go with what they end."""
    owners: list[Definition | None] = [None] * len(lines)
    for each in definitions:
        owners[each.start - 1 : each.end] = [each] * len(owners[each.start - 1 : each.end])
    passages: list[Passage] = []
    start = 0
    for owner, run in groupby(owners):
        end = start + len(list(run))
        if passages and "".join(lines[start:end]).strip(" \t\r\n})];") in ("", "end"):
            last = passages.pop()
            passages.append(Passage(last.start, end, last.owner))
        elif owner is not None and sum(map(len, lines[start:end])) <= _WHOLE_CHARS:
            passages.append(Passage(start + 1, end, owner))
        else:
            passages += (Passage(*block, owner) for block in _blocks(lines, start, end))
        start = end
    return passages


def _blocks(lines: list[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """They end at a blank line, where there is one in time."""
    size = 0
    for row in range(start, end):
        size += len(lines[row])
        if row == end - 1 or size >= _BLOCK_CHARS * (1 if lines[row].isspace() else 1.5):
            yield start + 1, row + 1
            start, size = row + 1, 0

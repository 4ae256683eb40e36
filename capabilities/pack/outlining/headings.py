"""The sections of a Markdown file."""

import re
from collections.abc import Iterator

from .definitions import Definition, one_line, split_lines

CODE_CELL, PROSE_CELL = "# %%", "# %% [markdown]"

_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(=+|-{2,})\s*$")


def find_sections(text: str) -> list[Definition]:
    """A section runs to the next heading of its own level or a higher one."""
    lines = split_lines(text.removeprefix("\ufeff"))
    headings = list(_headings(lines))
    ends = [len(lines)] * len(headings)
    above: list[int] = []
    names = []
    for position, (number, level, _) in enumerate(headings):
        while above and headings[above[-1]][1] >= level:
            ends[above.pop()] = number - 1
        above.append(position)
        names.append(tuple(headings[each][2] for each in above))
    return [
        Definition(path, f"{'#' * level} {title}", len(path) - 1, number, number, end)
        for (number, level, title), path, end in zip(headings, names, ends, strict=True)
    ]


def find_cell_sections(text: str) -> list[Definition]:
    """Those of a notebook in the percent format, where the cells of prose are comments."""
    prose, is_prose = [], False
    for line in split_lines(text):
        if line.startswith(CODE_CELL):
            is_prose = line.startswith(PROSE_CELL)
        prose.append(line[2:] if is_prose and line.startswith("# ") else "\n")
    return find_sections("".join(prose))


def _headings(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """The line, level and title of each heading outside code and front matter."""
    has_front_matter = bool(lines) and lines[0].rstrip() == "---"
    fence = "---" if has_front_matter else None
    paragraph = ""
    for number, line in enumerate(lines[has_front_matter:], 1 + has_front_matter):
        before, paragraph = paragraph, ""
        if fence is not None:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = None
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif heading := _HASHES.match(line):
            yield number, len(heading[1]), one_line(heading[2]).rstrip("#").rstrip() or "#"
        elif before and (underline := _UNDERLINE.match(line)):
            yield number - 1, 1 if "=" in underline[1] else 2, one_line(before)
        elif not line.startswith(("    ", "\t", "- ", "* ", ">", "|")):
            paragraph = line.strip()

"""Which files have a git attribute, by the tracked `.gitattributes` files alone.

libgit2 would also obey the machine's own attribute files, and a pack must not depend on those.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import re2

from .names import decode_path, spellings
from .patterns import compile_pattern, matchable, re2_options

ATTRIBUTES_FILE = ".gitattributes"

_LINE = re.compile(r'[ \t]*("(?:[^"\\]|\\.)*"|[^ \t#][^ \t]*)[ \t]+(.*)')
_MACRO = "[attr]"


class FilesWith:
    def __init__(self, wanted: str, files: Mapping[str, bytes]) -> None:
        """`wanted` is as in `merge=derived`, or `filter=` for any value. `files` maps each folder,
        "" for the root, to its attributes file."""
        self._rules: dict[str, list[tuple[Any, bool]]] = {}
        if not any(wanted.encode() in content for content in files.values()):
            return
        # The one macro that git defines unsets these three.
        macros = {"binary": False} if wanted.startswith(("diff=", "merge=", "text=")) else {}
        for pattern, attributes in _lines(files.get("", b"")):
            verdict = _verdict(wanted, attributes, macros)
            if pattern.startswith(_MACRO) and verdict is not None:
                macros[pattern.removeprefix(_MACRO)] = verdict
        for folder, content in files.items():
            self._rules[folder] = list(_rules(wanted, content, macros))[::-1]

    def __contains__(self, path: str) -> bool:
        folder = path
        while self._rules and folder:
            folder = folder.rpartition("/")[0]
            for regex, has_it in self._rules.get(folder, ()):
                match = regex.search(matchable(path[len(folder) :].lstrip("/")).encode())
                # The group marks a match of a folder, which gives its files no attribute.
                if match and not any(match.groups()):
                    return has_it
        return False


def _lines(content: bytes) -> Iterator[tuple[str, list[str]]]:
    for line in decode_path(content).removeprefix("\ufeff").split("\n"):
        if match := _LINE.match(line):
            pattern = spellings(match[1])[1] if match[1].startswith('"') else match[1]
            yield pattern, match[2].split()


def _rules(wanted: str, content: bytes, macros: Mapping[str, bool]) -> Iterator[tuple[Any, bool]]:
    for pattern, attributes in _lines(content):
        verdict = _verdict(wanted, attributes, macros)
        if verdict is None or pattern.startswith(("!", "./", _MACRO)) or pattern.endswith("/"):
            continue
        try:
            regex = compile_pattern(pattern).regex
        except ValueError:
            continue
        if regex:
            yield re2.compile(regex.pattern.encode(), re2_options()), verdict


def _verdict(wanted: str, attributes: list[str], macros: Mapping[str, bool]) -> bool | None:
    """Whether these attributes give a file the wanted one; None if they say nothing of it."""
    name, _, value = wanted.partition("=")
    for attribute in reversed(attributes):
        if attribute in macros:
            return macros[attribute]
        if attribute.lstrip("-!").partition("=")[0] == name:
            return attribute == wanted if value else attribute.startswith(wanted)
    return None

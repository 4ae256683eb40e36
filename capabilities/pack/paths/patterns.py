"""Gitignore patterns, matched in linear time."""

import re
import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache

import re2
from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from .names import show

# RE2 cannot take a surrogate, and a line break in a name would stop `**` from matching.
_UNMATCHABLE = re.compile("[\n\ud800-\udfff]")
_LONGEST_PATTERN = 4096


class Patterns:
    """A list of patterns. A malformed one raises `ValueError`, or if `lenient`, matches nothing."""

    def __init__(self, lines: Sequence[str], *, lenient: bool = False) -> None:
        self._lines = lines
        if not lines:
            return
        patterns = [compile_pattern("" if lenient and fault_of(line) else line) for line in lines]
        try:
            self._spec = GitIgnoreSpec(patterns, backend="re2")
            # It tells which patterns match, which pathspec does not, and rules most paths out.
            self._each = re2.Set.SearchSet(re2_options())
            for pattern in patterns:
                self._each.Add(pattern.regex.pattern if pattern.regex else "^$")
            self._each.Compile()
        except re2.error:
            raise ValueError("the patterns are too many, or too complex") from None

    def matches(self, path: str) -> bool:
        if not self._lines:
            return False
        path = matchable(path)
        return bool(self._each.Match(path.encode())) and self._spec.match_file(path)

    def unmatched(self, paths: Iterable[str]) -> list[str]:
        """The patterns that match none of these paths."""
        left = set(range(len(self._lines)))
        for path in paths:
            if not left:
                break
            left.difference_update(self._each.Match(matchable(path)) or ())
        return list(dict.fromkeys(self._lines[position] for position in sorted(left)))


@lru_cache(maxsize=1024)
def compile_pattern(line: str) -> GitIgnoreSpecPattern:
    if len(line) > _LONGEST_PATTERN:
        raise ValueError(f"a pattern is longer than {_LONGEST_PATTERN} characters")
    # People write ./src, which git would let match nothing.
    anchored = line[1:] if line.startswith("./") else line
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            pattern = GitIgnoreSpecPattern(matchable(anchored))
        if pattern.regex:
            re2.compile(pattern.regex.pattern, re2_options())
    except (ValueError, re.error, re2.error):
        raise ValueError(f"'{show(line)}' is not a valid gitignore pattern") from None
    return pattern


def fault_of(line: str) -> str | None:
    try:
        compile_pattern(line)
    except ValueError as error:
        return str(error)
    return None


def literal_pattern(path: str) -> str:
    """A pattern for this one path."""
    escaped = re.sub(r"[\\*?\[\]!#]| \Z", r"\\\g<0>", path)
    return "/" + _UNMATCHABLE.sub("?", escaped)


def matchable(path: str) -> str:
    if path.isascii() and "\n" not in path:
        return path
    return _UNMATCHABLE.sub("\ufffd", path)


def re2_options() -> re2.Options:
    options = re2.Options()
    options.log_errors = False
    return options

"""Which files and lines a person who searches code wants first: definitions, in source."""

import re
from enum import IntEnum
from itertools import islice

from ..indexing.roles import WEIGHTS, FileRole, looks_generated, role_of
from .matching import LinePattern, MatchingLine

# By then a file's score has all but stopped growing.
_MOST_WEIGHED = 200
# So many matching lines earn half of their share, in a file of the usual size.
_HALF_USES = 4
_USUAL_BYTES = 10_000
_REACH = 200

_DEFINES = re.compile(
    rb"(?:\b(?:def|class|function|func|fun|fn|struct|interface|type|enum|trait|module|protocol"
    rb"|object|record|namespace|define|macro_rules!)\s+(?:\([^()]*\)\s*|self\.)?"
    rb"|^(?:export |pub )?(?:const|let|var|val|static)\s+"
    rb"|^\s*(?:public|private|protected|internal|static)\s[^=(]*\s)(\w*)\Z"
)
_ASIDE = re.compile(rb"\s*(?:#(?!define)|//|/?\*|--|(?:import|from|using|use|require)\s)")
_WORD = re.compile(rb"\w")


class LineKind(IntEnum):
    """The last is a definition whose whole name matches."""

    ASIDE = 0
    USE = 1
    DEFINITION = 2
    NAMESAKE = 3


def kind_of(line: MatchingLine) -> LineKind:
    if _ASIDE.match(line.text):
        return LineKind.ASIDE
    defined = _DEFINES.search(line.text, 0, line.start) if line.start <= _REACH else None
    if defined is None:
        return LineKind.USE
    is_whole = not defined[1] and not _WORD.match(line.text, line.end)
    return LineKind.NAMESAKE if is_whole else LineKind.DEFINITION


def file_score(pattern: LinePattern, name: str, content: bytes) -> float:
    """0 without a match. Its uses and its definitions each add at most 1, and its name a half."""
    kinds = [kind_of(line) for line in islice(pattern.lines(content), _MOST_WEIGHED)]
    if not kinds:
        return 0
    uses = len(kinds) - kinds.count(LineKind.ASIDE) / 2
    score = uses / (uses + _HALF_USES * (1 + len(content) / _USUAL_BYTES) / 2)
    role = role_of(name, len(content), looks_generated(content.decode()))
    # A test's name says what it uses, and a manual's example defines nothing.
    if role in (FileRole.SOURCE, FileRole.SUPPORT):
        definitions = kinds.count(LineKind.DEFINITION) + 4 * kinds.count(LineKind.NAMESAKE)
        score += definitions / (definitions + 1)
    score += pattern.occurs_in(name.rpartition("/")[2]) / 2
    return score * WEIGHTS[role]

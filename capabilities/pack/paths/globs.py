"""One line of a gitignore or gitattributes file, as an RE2 expression over a path's bytes.

It follows git's `wildmatch`. The libraries that do the same lack its POSIX classes.
"""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from .names import encode_path

_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
_CLASSES = {
    b"alnum": string.ascii_letters + string.digits,
    b"alpha": string.ascii_letters,
    b"blank": " \t",
    b"cntrl": "".join(map(chr, [*range(32), 127])),
    b"digit": string.digits,
    b"graph": _GRAPHIC,
    b"lower": string.ascii_lowercase,
    b"print": _GRAPHIC + " ",
    b"punct": string.punctuation,
    b"space": " \t\n\r",
    b"upper": string.ascii_uppercase,
    b"xdigit": string.hexdigits,
}
_PIECE = re.compile(
    rb"(?P<stars>\*+)|(?P<any>\?)"
    rb"|\[(?P<negated>[!^]?+)(?P<members>\]?+(?:\[:[^\]]*:\]|\\.|[^\]\\])*+)\]"
    rb"|\\(?P<escaped>.)|(?P<plain>[^\\\[*?]+)|.",
    re.DOTALL,
)
_MEMBER = re.compile(
    rb"\[:(?P<name>[^\]]*):\]|(?P<low>\\.|.)(?:-(?P<high>\\.|.))?",
    re.DOTALL,
)
_NEVER_SPECIAL = f"{string.ascii_letters}{string.digits}._-".encode()
_WILDCARD = re.compile(rb"[\\\[*?]")


class Glob(NamedTuple):
    regex: bytes
    negated: bool
    folders_only: bool
    # What every path that it matches ends with.
    ending: str


class _MatchesNothing(Exception):
    """Git gives up on a pattern with an open bracket, an unknown class or a last backslash."""


def parse_glob(line: str, *, ignore_case: bool = False) -> Glob | None:
    """None if it can match nothing. With `ignore_case`, it is for a path in lower case."""
    pattern = encode_path(line)
    negated, folders_only = pattern.startswith(b"!"), pattern.endswith(b"/")
    pattern = pattern.removeprefix(b"!").removesuffix(b"/")
    anchored = b"/" in pattern
    pattern = pattern.removeprefix(b"/")
    try:
        regex = b"".join(_translate(pattern, anchored, ignore_case))
    except _MatchesNothing:
        return None
    if not regex:
        return None
    ending = b"" if ignore_case else pattern[len(pattern.rstrip(_NEVER_SPECIAL)) :]
    return Glob(regex if anchored else b"(?:.*/)?" + regex, negated, folders_only, ending.decode())


def _translate(pattern: bytes, anchored: bool, ignore_case: bool) -> Iterator[bytes]:
    wildcard = _WILDCARD.search(pattern)
    first_wildcard = wildcard.start() if wildcard else None
    position = 0
    while piece := _PIECE.match(pattern, position):
        start, position = piece.span()
        if piece["stars"]:
            # Git cuts a pattern's plain start off first, so `a**/b` crosses folders too.
            opens_step = start == first_wildcard or pattern[start - 1 : start] == b"/"
            crosses = anchored and len(piece["stars"]) > 1 and opens_step
            if crosses and pattern.startswith(b"/", position):
                position += 1
                yield b"(?:.*/)?"
            elif crosses and pattern[position : position + 2] in (b"", b"\\/"):
                yield b".*"
            else:
                yield b"[^/]*"
        elif piece["any"]:
            yield b"[^/]"
        elif piece["members"]:
            yield _bracket(piece["members"], bool(piece["negated"]), ignore_case)
        elif piece["escaped"]:
            yield _quoted(piece["escaped"])
        elif piece["plain"]:
            yield _quoted(piece["plain"].lower() if ignore_case else piece["plain"])
        else:
            raise _MatchesNothing


def _bracket(members: bytes, negated: bool, ignore_case: bool) -> bytes:
    chosen: set[int] = set()
    for member in _MEMBER.finditer(members):
        if member["low"]:
            low = member["low"][-1]
            chosen.add(low)
            span = bytes(range(low, member["high"][-1] + 1)) if member["high"] else b""
        elif member["name"] in _CLASSES:
            span = _CLASSES[member["name"]].encode()
        else:
            raise _MatchesNothing
        chosen.update(span.lower() if ignore_case else span)
    chosen = (set(range(256)) - chosen if negated else chosen) - set(b"/")
    if not chosen:
        raise _MatchesNothing
    return b"[%b]" % _quoted(bytes(sorted(chosen)))


def _quoted(literal: bytes) -> bytes:
    return b"".join(b"\\x%02x" % byte for byte in literal)

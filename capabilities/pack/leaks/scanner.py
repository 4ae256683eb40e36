"""Finding credentials and private paths in bytes, in linear time. No value is ever kept."""

import hashlib
import os
from functools import cached_property, lru_cache
from pathlib import Path, PurePath
from typing import Any

import re2
from msgspec import Struct

from ..paths.names import decode_path, encode_path
from .rules import (
    CHECKOUT_PATH,
    CREDENTIALS,
    GENERIC_FOLDERS,
    GENERIC_USERS,
    HOME_PATH,
    OTHER_HOME,
    PLACEHOLDER_PASSWORD,
    URL_PASSWORD,
    WEAK_SIGNS,
)

# Raise it when a scan's result changes in a way that the rules' text does not show.
_SCAN_VERSION = 1
_MOST_LINES = 5
_AUTOMATON_BYTES = 16 * 1024 * 1024


class Leak(Struct, frozen=True, array_like=True):
    rule: str
    lines: tuple[int, ...]

    @property
    def blocks(self) -> bool:
        return self.rule not in WEAK_SIGNS


class Scanner:
    """`fingerprint` changes whenever the same bytes could give another result."""

    def __init__(self, patterns: dict[str, str]) -> None:
        self._patterns = patterns
        self._rules = list(patterns)
        everything = (_SCAN_VERSION, patterns, PLACEHOLDER_PASSWORD, sorted(GENERIC_USERS))
        self.fingerprint = hashlib.sha256(ascii(everything).encode()).hexdigest()[:16]

    def scan(self, content: bytes) -> tuple[Leak, ...]:
        matched = sorted(self._together.Match(content) or ())
        if not matched:
            raise MemoryError("the scan for credentials did not finish")
        leaks = [self._locate(self._rules[position], content) for position in matched[:-1]]
        return tuple(leak for leak in leaks if leak.lines)

    def mask(self, text: str) -> str:
        """The text without its credentials, for a name or a message that holds one."""
        raw = whole = encode_path(text)
        for leak in self.scan(raw):
            if leak.rule in CREDENTIALS:
                raw = _compile(rf"(?:{CREDENTIALS[leak.rule]})[\w+=-]*").sub(b"[hidden]", raw)
        return text if raw == whole else decode_path(raw)

    @cached_property
    def _together(self) -> Any:
        together = re2.Set.SearchSet(_options())
        for pattern in self._patterns.values():
            together.Add(pattern.encode())
        # RE2 reports a failure as "no match". This always matches, so the two can be told apart.
        together.Add(rb"\z")
        together.Compile()
        return together

    def _locate(self, rule: str, content: bytes) -> Leak:
        regex = _compile(self._patterns[rule])
        lines: list[int] = []
        line, counted, position = 1, 0, 0
        while len(lines) < _MOST_LINES and (match := regex.search(content, position)):
            position = match.end()
            if _is_placeholder(rule, match):
                continue
            # A match may open with the line break before it; none is shorter than two bytes.
            line += content.count(b"\n", counted, match.start() + 1)
            counted = match.start() + 1
            lines.append(line)
            position = content.find(b"\n", counted)
            if position < 0:
                break
        return Leak(rule, tuple(lines))


def scanner_for(checkout: Path) -> Scanner:
    """Every rule, with this checkout's path and this user's home."""
    folders = {CHECKOUT_PATH: checkout, HOME_PATH: Path(os.path.expanduser("~"))}
    private = {rule: _folder_pattern(folder) for rule, folder in folders.items()}
    return _scanner(tuple((rule, pattern) for rule, pattern in private.items() if pattern))


def portable_scanner() -> Scanner:
    """The rules that are the same on every machine."""
    return _scanner(())


@lru_cache(maxsize=8)
def _scanner(private: tuple[tuple[str, str], ...]) -> Scanner:
    return Scanner(CREDENTIALS | dict(private) | WEAK_SIGNS)


def _folder_pattern(folder: Path) -> str | None:
    spellings = set()
    for path in {folder, folder.resolve()}:
        if path.is_absolute() and not _is_generic(path):
            spellings |= {str(path), path.as_posix(), str(path).replace("\\", "\\\\")}
    if not spellings:
        return None
    literals = (
        "".join(f"\\x{byte:02x}" for byte in os.fsencode(each)) for each in sorted(spellings)
    )
    return rf"(?:^|\W|\\[nrt]|\s-[A-Za-z])(?:{'|'.join(literals)})(?:[^\w.-]|\.\W|\.?\z)"


def _is_generic(folder: PurePath) -> bool:
    steps = folder.parts[1:]
    if len(steps) < 2 or folder.as_posix() in GENERIC_FOLDERS:
        return True
    is_home = len(steps) == 2 and steps[0] in ("home", "Users")
    return is_home and steps[1].lower() in GENERIC_USERS


def _is_placeholder(rule: str, match: Any) -> bool:
    if rule == URL_PASSWORD:
        return _compile(PLACEHOLDER_PASSWORD).fullmatch(match[1]) is not None
    if rule == OTHER_HOME:
        return match[1].decode().lower() in GENERIC_USERS
    return False


@lru_cache(maxsize=128)
def _compile(pattern: str) -> Any:
    return re2.compile(pattern.encode(), _options())


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    options.max_mem = _AUTOMATON_BYTES
    return options

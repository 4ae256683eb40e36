"""Which offers become capabilities, and under which names."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from majordomus.extend import unknown

from .offers import Offer, Offering, Uncarried
from .spec import MountSpec

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[^A-Za-z0-9]+")
_LONGEST_TOOL_NAME = 64


def snake_case(name: str) -> str:
    """`getHTTPStatus` and `get-http-status` are `get_http_status`."""
    words = _WORD_BREAK.sub("_", name).strip("_").lower()
    return f"n{words}" if words[:1].isdigit() else words


def tool_name(registry_name: str, mount: str, name: str) -> str | None:
    """None for the usual one. One that would be too long ends in a digest of itself."""
    usual = f"{registry_name}_{mount}_{name}"
    if len(usual) <= _LONGEST_TOOL_NAME:
        return None
    from zlib import crc32

    return f"{usual[: _LONGEST_TOOL_NAME - 9]}_{crc32(usual.encode()):08x}"


class OfferNames:
    """The registry file may know an offer by its own name, its snake case, or its route."""

    def __init__(self, spec: MountSpec, offering: Offering) -> None:
        self.chosen: dict[str, Offer] = {}
        self.faults: list[str] = []
        self._spec = spec
        self._known: dict[str, None] = {}
        self.skipped = [each for each in offering.skipped if self._wants(_spellings(each.name))]
        for offer in offering.offers:
            spellings = _spellings(offer.name, offer.route)
            renamed = next((spec.rename[each] for each in spellings if each in spec.rename), None)
            if self._wants([*spellings, *filter(None, [renamed])]):
                self._choose(renamed or spellings[-1], offer)
        self.faults += self._unmatched()

    def matches(self, patterns: list[str], name: str) -> bool:
        offer = self.chosen[name]
        return bool(patterns) and _match(patterns, [name, *_spellings(offer.name, offer.route)])

    def _wants(self, spellings: list[str]) -> bool:
        self._known |= dict.fromkeys(spellings)
        include, exclude = self._spec.include, self._spec.exclude
        return (include is None or _match(include, spellings)) and not _match(exclude, spellings)

    def _choose(self, name: str, offer: Offer) -> None:
        if not name:
            reason = "its name has no Latin letter; give it one with `rename`"
            self.skipped.append(Uncarried(offer.name, reason))
        elif (other := self.chosen.setdefault(name, offer)) is not offer:
            same = other.name == offer.name
            first, second = (each.route if same else each.name for each in (other, offer))
            self.faults.append(
                f"{first!r} and {second!r} would both be named {name}; "
                f"add `rename: {{{second!r}: another_name}}`"
            )

    def _unmatched(self) -> Iterator[str]:
        """A misspelt exclusion would expose a tool in silence."""
        spec, known = self._spec, list(self._known)
        for key in ("include", "exclude", "rename", "varies", "cases"):
            for each in getattr(spec, key) or ():
                is_pattern = key not in ("rename", "cases") and bool(re.search(r"[*?[]", each))
                if is_pattern and (key == "exclude" or _match([each], known)):
                    continue
                if each not in self._known:
                    yield f"{key}: {unknown('tool', each, known)}"


def _spellings(name: str, route: str = "") -> list[str]:
    """The most exact first."""
    return [*filter(None, [route]), name, snake_case(name)]


def _match(patterns: list[str], names: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)

"""Paths as people type them, and the files or patterns that they mean."""

import os
import posixpath
import unicodedata
from collections.abc import Iterator
from functools import cached_property

from ..paths.names import spellings
from ..paths.patterns import Patterns, literal_pattern
from ..source.opening import Source


class PathNames:
    """What is typed counts as it stands. Only if that finds nothing is it read in another way."""

    def __init__(self, source: Source, paths: list[str]) -> None:
        self._source = source
        self._paths = paths

    def literal(self, given: str) -> str | None:
        """The file or folder that `given` names; "" is the root."""
        if given in (".", "./"):
            return ""
        for each in spellings(given):
            if each.removesuffix("/") in self._known:
                return each.removesuffix("/")
        meant = (each.strip("/") for each in self._readings(given))
        found = next((each for each in meant if each in self._known or not each), None)
        return None if found is None or self._matches(given) else found

    def pattern(self, given: str) -> str:
        """A pattern from the root for what `given` means."""
        sign, rest = ("!", given[1:]) if given.startswith("!") else ("", given)
        if self._matches(given):
            return given
        if (literal := self.literal(rest)) is not None:
            return sign + (literal_pattern(literal) if literal else "*")
        return next((sign + each for each in self._readings(rest) if self._matches(each)), given)

    def file(self, given: str) -> str | None:
        """The one file that `given` names."""
        meant = [*spellings(given), *(each.lstrip("/") for each in self._readings(given))]
        files = set(self._paths)
        return next((each for each in meant if each in files), None)

    @cached_property
    def _known(self) -> set[str]:
        return {step for path in self._paths for step in lineage(path)}

    def _matches(self, pattern: str) -> bool:
        return not Patterns([pattern], lenient=True, braces=True).unmatched(self._paths)

    def _readings(self, given: str) -> Iterator[str]:
        """Each starts with `/`, which stands for the repository's root."""
        bare = given.strip()
        if not bare.strip("/") or "\0" in bare:
            return
        forms = [bare, bare.replace("\\", "/")]
        forms += [unicodedata.normalize(form, bare) for form in ("NFC", "NFD")]
        for form in dict.fromkeys(forms):
            for path in self._from_root(form):
                path = posixpath.normpath(path)
                if path.partition("/")[0] != "..":
                    yield "/" if path == "." else "/" + path

    def _from_root(self, typed: str) -> Iterator[str]:
        workdir = self._source.snapshot.repository.workdir
        # To a caller on the network, where the checkout lies is no more than a guess to confirm.
        if workdir is not None and self._source.call.caller.local:
            start = self._source.location.folder.resolve()
            full = os.path.join(start, os.path.expanduser(typed))
            folder, name = os.path.split(full)
            # A link above the repository is followed; one in it is meant itself, if it is known.
            for each in (
                full,
                os.path.join(os.path.realpath(folder), name),
                os.path.realpath(full),
            ):
                for root in (workdir.resolve(), workdir):
                    if os.path.splitdrive(each)[0] == root.drive:
                        yield os.path.relpath(each, root).replace(os.sep, "/")
        yield typed.lstrip("/")


def lineage(path: str) -> Iterator[str]:
    """A path, then each folder above it."""
    while path:
        yield path
        path = path.rpartition("/")[0]

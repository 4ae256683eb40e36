"""The warnings of a selection."""

from msgspec.structs import replace

from ..display import plural
from ..findings import Code
from ..indexing.corpus import Corpus, IndexedFile
from ..outputs import PackFinding
from ..paths.names import show
from ..selection.review import Base
from ..selection.warnings import freshness_warnings

# Each of these says why a selection shows no file.
EXPLANATIONS = (Code.EMPTY, Code.NO_MATCH)


def with_unstaged(
    notes: list[PackFinding], corpus: Corpus, shown: list[IndexedFile]
) -> list[PackFinding]:
    edits = freshness_warnings(corpus.source, [file.entry for file in shown])
    # The other capabilities' remedies name `unstaged`, which `select` does not take.
    remedy = "`git add` is needed first: this call reads the index."
    return [
        replace(each, remedy=remedy) if "`unstaged`" in each.remedy else each
        for each in [*notes, *(each for each in edits if each not in notes)]
    ]


def too_large(corpus: Corpus) -> list[PackFinding]:
    if not corpus.too_large:
        return []
    first, others = show(corpus.too_large[0]), len(corpus.too_large) - 1
    message = f"{first}{f' and {others:,} more' if others else ''}: too large to be read"
    remedy = "Raise the setting pack.max_file_bytes."
    return [PackFinding(Code.FILE_TOO_LARGE, message, remedy, first)]


def nothing_selected() -> PackFinding:
    remedy = "Check `paths` and `exclude`; `pack plan` says why each file is left out."
    return PackFinding(Code.EMPTY, "there is no text file to select from", remedy)


def no_change(base: Base) -> PackFinding:
    message = f"there is no change to show since {base.commit[:12]}"
    return PackFinding(Code.EMPTY, message, "Name an earlier ref, or leave `since` out.")


def no_match() -> PackFinding:
    remedy = "Use words that the code or its comments hold, or ask nothing for an overview."
    return PackFinding(Code.NO_MATCH, "no file matches any word of the question", remedy)


def too_small(budget: int, is_result_budget: bool) -> PackFinding:
    name = "the result budget" if is_result_budget else "`budget`"
    message = f"a budget of {plural(budget, 'token')} is too small for any part of a file"
    return PackFinding(Code.BUDGET_TOO_SMALL, message, f"Raise {name} to 1,000 or more.")


def abridged(withheld: int, warnings: int) -> PackFinding:
    message = (
        f"in all there are {plural(withheld, 'withheld file')} and {plural(warnings, 'warning')}"
    )
    return PackFinding(Code.LISTS_ABRIDGED, message, "Raise the result budget to see each.")

"""The markers and records of cuts in JSON."""

from .records import Cut, CutKept, CutOmitted, CutSize, TruncationType

KEYS_MARKER = "_omitted_keys"


def items_marker(count: int) -> str:
    return f"... [{count} items omitted] ..."


def items_cut(kept: int, omitted: int, marker: str | None = None) -> Cut:
    """A list that keeps only its first items."""
    sizes = CutSize(items=kept + omitted), CutKept(items=kept), CutOmitted(items=omitted)
    return Cut(TruncationType.JSON_ITEMS, *sizes, marker or items_marker(omitted))


def gap_cut(head: int, gap: int, tail: int) -> Cut:
    """One gap of a list that keeps later items too."""
    kept = CutKept(head=CutSize(items=head), tail=CutSize(items=tail))
    sizes = CutSize(items=head + gap + tail), kept, CutOmitted(items=gap)
    return Cut(TruncationType.JSON_ITEMS, *sizes, items_marker(gap))


def keys_cut(marker_key: str, kept: list[str], omitted: list[str]) -> Cut:
    return Cut(
        TruncationType.JSON_KEYS,
        CutSize(keys=len(kept) + len(omitted)),
        CutKept(keys=len(kept), names=kept),
        CutOmitted(keys=len(omitted), names=omitted),
        f'{{"{marker_key}": {len(omitted)}}}',
    )


def whitespace_cut(before: int, after: int) -> Cut:
    return Cut(
        TruncationType.JSON_WHITESPACE,
        CutSize(chars=before),
        CutKept(chars=after),
        CutOmitted(chars=before - after),
        marker="",
    )


def kept_runs(head: int, pinned: list[int], total: int) -> list[range]:
    """The stretches of a list that stay. The first starts it, and the last, if empty, ends it."""
    runs = [range(head)]
    for run in [*(range(index, index + 1) for index in pinned), range(total, total)]:
        if run.start == runs[-1].stop:
            runs[-1] = range(runs[-1].start, run.stop)
        else:
            runs.append(run)
    return runs

"""The selected files, measured and scanned: all that a plan knows before it cuts shards."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from ..findings import Code
from ..git.repository import GitEntry
from ..outputs import DropReason, PackFinding
from ..paths.names import encode_path, show
from ..paths.patterns import fault_of
from ..selection.review import Base, ReviewDiff, find_base, make_diff
from ..selection.rules import NOT_STAGED, UNCHANGED, Drop, SelectionRules
from ..selection.waivers import LeakJudge, Verdicts
from ..source.opening import Source
from .measuring import Contents, Facts, measure_blobs, measure_content


class Item(Struct, frozen=True, gc=False):
    """A file that the pack carries. The diff has no entry."""

    name: str
    facts: Facts
    entry: GitEntry | None


@dataclass(frozen=True)
class Inventory:
    items: list[Item]
    # Selected, but past the size limit, and so never read.
    unread: list[Item]
    dropped: list[tuple[GitEntry, Drop]]
    base: Base | None
    diff: ReviewDiff | None
    rules: SelectionRules
    leaks: Verdicts
    warnings: list[PackFinding]

    @property
    def selected(self) -> int:
        return sum(item.entry is not None for item in (*self.items, *self.unread))

    @property
    def tokens(self) -> int:
        return sum(item.facts.tokens for item in self.items)

    def content(self, item: Item, contents: Contents) -> bytes:
        if item.entry is not None:
            return contents.read(item.entry)
        assert self.diff is not None
        return self.diff.content


def take_inventory(source: Source, contents: Contents | None = None) -> Inventory:
    base = find_base(source)
    rules = SelectionRules(source, base.entries if base else None)
    selection = rules.select()
    excluded = [entry for entry, drop in selection.dropped if drop.unless_binary]
    facts = measure_blobs(source, selection.candidates, excluded, contents)
    judge = LeakJudge(source)
    items, unread, dropped = [], [], []
    for entry, drop in selection.dropped:
        binary = drop.unless_binary and entry.oid in facts and facts[entry.oid].binary
        dropped.append((entry, Drop(DropReason.BINARY, binary) if binary else drop))
    for entry in selection.candidates:
        found = facts[entry.oid]
        if found.binary:
            dropped.append((entry, Drop(DropReason.BINARY, found.binary)))
        elif found.counted:
            items.append(Item(show(entry.path), found, entry))
            judge.judge(entry.path, found.leaks)
        else:
            unread.append(Item(show(entry.path), found, entry))
    dropped.sort(key=lambda pair: encode_path(pair[0].path))

    diff = make_diff(source, base, rules, selection) if base else None
    if diff is not None and len(diff.content) > source.snapshot.max_file_bytes:
        unread.append(Item(diff.name, Facts(len(diff.content)), None))
    elif diff is not None:
        items.append(Item(diff.name, measure_content(source, diff.content), None))
        items.sort(key=lambda item: encode_path(item.entry.path if item.entry else item.name))
        judge.judge_diff(diff)
    judge.judge_names([item.entry.path for item in items if item.entry])
    judge.judge_orientation()

    warnings = [*pattern_warnings(rules), *_surprises(rules, dropped)]
    warnings += [_unmatched("the profile's allow", pattern) for pattern in judge.unmatched()]
    warnings += judge.verdicts.warnings
    return Inventory(items, unread, dropped, base, diff, rules, judge.verdicts, warnings)


def pattern_warnings(rules: SelectionRules) -> list[PackFinding]:
    return [_unmatched(place, pattern) for place, pattern in rules.unmatched()]


def describe_drop(drop: Drop) -> str:
    return f"{drop.reason}: {drop.detail}" if drop.detail else str(drop.reason)


def _unmatched(place: str, pattern: str) -> PackFinding:
    message = f"the pattern '{show(pattern)}' in {place} matches no tracked file"
    if fault := fault_of(pattern):
        message = f"in {place}, {fault}, so it matches nothing"
    remedy = "Patterns follow gitignore, from the repository's root. Correct it, or remove it."
    if "," in pattern:
        remedy = "A pattern has no lists with commas or braces: give each pattern by itself."
    return PackFinding(Code.UNMATCHED_PATTERN, message, remedy)


def _surprises(
    rules: SelectionRules, dropped: list[tuple[GitEntry, Drop]]
) -> Iterator[PackFinding]:
    """Files that the user has reason to expect in the pack."""
    for entry, drop in dropped:
        if drop == NOT_STAGED:
            remedy = "`git add` it, or give `unstaged`."
        elif entry.path in rules.literals and drop != UNCHANGED:
            remedy = "`include` re-admits a derived or excluded file; nothing re-admits the others."
        else:
            continue
        name = show(entry.path)
        message = f"{name} is not carried ({describe_drop(drop)})"
        yield PackFinding(Code.NOT_CARRIED, message, remedy, name)

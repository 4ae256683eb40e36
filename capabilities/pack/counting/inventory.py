"""The selected files, measured and scanned: all that a plan knows before it cuts shards."""

from dataclasses import dataclass

from msgspec import Struct

from ..git.repository import GitEntry
from ..outputs import DropReason, PackFinding
from ..paths.names import encode_path, show
from ..selection.review import Base, ReviewDiff, find_base, make_diff
from ..selection.rules import Drop, SelectionRules
from ..selection.skipping import skips_leaks, without_leaks
from ..selection.waivers import LeakJudge, Verdicts
from ..selection.warnings import selection_warnings, unmatched_pattern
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
    selection = asked = rules.select()
    excluded = [entry for entry, drop in selection.dropped if drop.unless_binary]
    facts = measure_blobs(source, selection.candidates, excluded, contents)
    skipped: list[PackFinding] = []
    if skips_leaks(source):
        texts = [entry for entry in asked.candidates if facts[entry.oid].counted]
        leaks = {entry.path: facts[entry.oid].leaks for entry in texts}
        selection, skipped = without_leaks(source, asked, leaks)
    judge = LeakJudge(source)
    items, unread, dropped, not_text = [], [], [], []
    for entry, drop in selection.dropped:
        binary = drop.unless_binary and entry.oid in facts and facts[entry.oid].binary
        dropped.append((entry, Drop(DropReason.BINARY, binary) if binary else drop))
    for entry in selection.candidates:
        found = facts[entry.oid]
        if found.binary:
            dropped.append((entry, Drop(DropReason.BINARY, found.binary)))
            not_text.append((entry, found.binary))
        elif found.counted:
            items.append(Item(show(entry.path), found, entry))
            judge.judge(entry.path, found.leaks)
        else:
            unread.append(Item(show(entry.path), found, entry))
    dropped.sort(key=lambda pair: encode_path(pair[0].path))

    diff = make_diff(source, selection)
    if diff is not None and len(diff.content) > source.snapshot.max_file_bytes:
        unread.append(Item(diff.name, Facts(len(diff.content)), None))
    elif diff is not None:
        items.append(Item(diff.name, measure_content(source, diff.content), None))
        items.sort(key=lambda item: encode_path(item.entry.path if item.entry else item.name))
        judge.judge_diff(diff)
    judge.judge_names([item.entry.path for item in items if item.entry])
    judge.judge_orientation()

    warnings = skipped + selection_warnings(source, rules, asked, not_text)
    warnings += [unmatched_pattern("the profile's allow", pattern) for pattern in judge.unmatched()]
    warnings += [*judge.verdicts.secret_files.values(), *judge.verdicts.warnings]
    return Inventory(items, unread, dropped, base, diff, rules, judge.verdicts, warnings)

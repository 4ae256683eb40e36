"""The text of `00-INDEX.md`. Nothing in it depends on the machine, the clone or the time."""

import re
from collections import Counter

from ..counting.inventory import Inventory
from ..display import plural
from ..outputs import DropReason
from ..paths.names import show
from ..selection.warnings import describe_drop
from ..source.opening import Source
from .shards import Shard

_HOW_TO_READ = (
    "In a shard, each file is a heading with its path, then its exact content in a fence. "
    "`no-final-newline` on a fence means that the last line break is not the file's."
)
_MARKUP = re.compile(r"[<]|\A[#>~]|\A`(?=``)")


def index_page(source: Source, inventory: Inventory, shards: list[Shard], *, whole: bool) -> str:
    """Abridged, it gives ranges and counts in place of the lists of files."""
    profile = source.profile
    paragraphs = [f"# {_plain(profile.title or 'Repository pack')}"]
    paragraphs += map(_plain, profile.orientation or [])
    paragraphs += [_HOW_TO_READ, "\n".join(_facts(source, inventory)), "## Shards"]
    if whole:
        for shard in shards:
            paragraphs.append(f"### {shard.file}")
            paragraphs.append("\n".join(f"- `{item.name}`" for item in shard.items))
    else:
        paragraphs.append("\n".join(map(_range, shards)))
    if inventory.dropped:
        paragraphs += ["## Left out", "\n".join(_left_out(inventory, whole))]
    page = "\n\n".join(filter(None, paragraphs)) + "\n\n"
    # The name of a file that is left out may be the very reason for that.
    return source.scanner.mask(page)


def _facts(source: Source, inventory: Inventory) -> list[str]:
    snapshot = source.snapshot
    commit = snapshot.commit or "none yet"
    edited = any(item.entry and item.entry.edited for item in inventory.items)
    if edited or not snapshot.index_matches_head:
        commit += ", with uncommitted changes"
    kind = "file" if source.request.untracked else "tracked file"
    facts = [
        f"- Commit: {commit}",
        f"- Profile: {_plain(source.profile.id)}",
        f"- Carried: {inventory.selected:,} of {plural(len(snapshot.entries), kind)}, "
        f"{plural(inventory.tokens, 'token')} ({source.tokenizer.name})",
    ]
    if inventory.base and inventory.diff:
        facts.append(
            f"- Review: only the files changed since {inventory.base.commit} are carried. "
            f"`{inventory.diff.name}` is the diff, and no file of the repository."
        )
    return facts


def _range(shard: Shard) -> str:
    first, last = shard.items[0].name, shard.items[-1].name
    if len(shard.items) == 1:
        return f"- {shard.file}: `{first}`"
    return f"- {shard.file}: {len(shard.items):,} files, `{first}` to `{last}`"


def _left_out(inventory: Inventory, whole: bool) -> list[str]:
    counted: Counter[str] = Counter()
    listed = []
    for entry, drop in inventory.dropped:
        if whole and drop.reason is not DropReason.DERIVED and inventory.rules.may_be_named(entry):
            listed.append(f"- `{show(entry.path)}` ({describe_drop(drop)})")
        else:
            counted[describe_drop(drop)] += 1
    more = "more " if listed else ""
    totals = [f"- {plural(count, more + 'file')} ({why})" for why, count in sorted(counted.items())]
    return listed + totals


def _plain(text: str) -> str:
    """One paragraph that opens no heading, fence or HTML."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.replace("\0", " ").split()))

"""The plan: the inventory cut into shards, and held against the limits."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from majordomus.text import TOKENIZER

from ..counting.inventory import Inventory, take_inventory
from ..counting.measuring import Contents, count_texts
from ..display import plural
from ..errors import SourceNotFound, Unusable
from ..findings import Code
from ..formats.markdown import INDEX_FILE
from ..inputs import PackCall, PackPlanInput
from ..outputs import DroppedFile, DropReason, PackFinding, PackPlan, ShardLimits
from ..paths.names import show
from ..source.opening import Source, open_source
from ..source.profile_file import Shards, overridden, packaged_catalog
from .index_page import index_page
from .shards import Shard, shard_inventory

_SELECT_LESS = "Select less with `exclude` or `paths` (`pack tree` shows what weighs most)"


@dataclass(frozen=True)
class Layout:
    inventory: Inventory
    limits: ShardLimits | None
    shards: list[Shard]
    index: str
    index_tokens: int
    findings: list[PackFinding]
    warnings: list[PackFinding]


def answer_plan(request: PackPlanInput, call: PackCall) -> PackPlan:
    profile = packaged_catalog().default if request.profile is None else show(request.profile)
    try:
        with open_source(request, call) as source:
            profile = source.profile.id
            return _summary(source, lay_out(source))
    except (SourceNotFound, Unusable) as failure:
        return PackPlan(
            measured=False,
            passes=False,
            reason=f"{failure.detail}; {failure.remedy}" if failure.remedy else failure.detail,
            profile=profile,
            index_matches_head=False,
            tracked=0,
            selected=0,
            bytes=0,
            tokens=0,
            tokenizer=request.tokenizer or TOKENIZER,
            findings=[],
            shards=[],
            dropped={},
            dropped_files=[],
        )


def lay_out(source: Source, contents: Contents | None = None) -> Layout:
    inventory = take_inventory(source, contents)
    request, items = source.request, inventory.items
    budget = overridden(source.profile.shards, Shards(request.max_count, request.max_tokens))
    shards = shard_inventory(source, inventory, contents, budget.max_tokens)

    warnings = list(inventory.warnings)
    index = index_page(source, inventory, shards, whole=True)
    [index_tokens] = count_texts(source, [index])
    if budget.max_tokens and index_tokens > budget.max_tokens:
        index = index_page(source, inventory, shards, whole=False)
        warnings.append(_abridged(index_tokens))
        [index_tokens] = count_texts(source, [index])

    findings = list(inventory.leaks.findings)
    findings += [too_large_to_read(source, item.name) for item in inventory.unread]
    if not items and not inventory.unread:
        findings.append(_empty(source, inventory))
    findings += _broken_limits(source, budget, shards, index_tokens)
    return Layout(inventory, budget.limits(), shards, index, index_tokens, findings, warnings)


def too_large_to_read(source: Source, name: str) -> PackFinding:
    return PackFinding(
        Code.FILE_TOO_LARGE,
        f"{name} is larger than {plural(source.snapshot.max_file_bytes, 'byte')}",
        "Exclude it, or raise the setting pack.max_file_bytes.",
        name,
    )


def _broken_limits(
    source: Source, budget: Shards, shards: list[Shard], index_tokens: int
) -> Iterator[PackFinding]:
    if budget.limits() is None:
        lacking = [name for name in ("max_count", "max_tokens") if not getattr(budget, name)]
        yield PackFinding(
            Code.NO_LIMITS,
            f"the profile '{source.profile.id}' sets no {' and no '.join(lacking)}",
            "Add `shards: {max_count: 20, max_tokens: 100000}` to it, or give both as inputs.",
        )
    for shard in shards:
        if budget.max_tokens and shard.tokens > budget.max_tokens:
            name = shard.items[0].name
            yield PackFinding(
                Code.FILE_TOO_LARGE,
                f"{name} takes {shard.tokens:,} tokens, and a shard holds {budget.max_tokens:,}",
                f"Files are never split: exclude it, or raise max_tokens to {shard.tokens}.",
                name,
            )
    if budget.max_tokens and index_tokens > budget.max_tokens:
        yield PackFinding(
            Code.INDEX_TOO_LARGE,
            f"{INDEX_FILE} takes {index_tokens:,} tokens even without its lists of files, "
            f"and a file holds {budget.max_tokens:,}",
            "Raise max_tokens, or shorten the profile's `orientation`.",
        )
    if budget.max_count and len(shards) + 1 > budget.max_count:
        yield PackFinding(
            Code.TOO_MANY_SHARDS,
            f"the pack needs {plural(len(shards), 'shard')} and an index, "
            f"and may have {plural(budget.max_count, 'file')}",
            f"{_SELECT_LESS}, raise max_tokens, or raise max_count to {len(shards) + 1}.",
        )
    total = index_tokens + sum(shard.tokens for shard in shards)
    if budget.max_total_tokens and total > budget.max_total_tokens:
        yield PackFinding(
            Code.TOTAL_TOO_LARGE,
            f"the pack takes {total:,} tokens, and may take {budget.max_total_tokens:,}",
            f"{_SELECT_LESS}, or choose a profile with more room.",
        )


def _empty(source: Source, inventory: Inventory) -> PackFinding:
    if not source.snapshot.entries:
        message, remedy = "no file is tracked", "`git add` the files, or give `untracked`."
        if source.request.untracked:
            message, remedy = "the folder holds no file that is not ignored", "Check -C."
    elif inventory.base:
        message = f"no selected file has changed since {inventory.base.commit[:12]}"
        other = "" if source.request.unstaged else ", or give `unstaged` for edits not yet added"
        remedy = f"Name an earlier ref as `since`{other}."
    else:
        message = "every tracked file is left out"
        remedy = "See `dropped_files`, and loosen `paths`, `exclude` or the profile."
    return PackFinding(Code.EMPTY, message, remedy)


def _abridged(tokens: int) -> PackFinding:
    return PackFinding(
        Code.INDEX_ABRIDGED,
        f"{INDEX_FILE} gives ranges and counts, since a list of every file would not fit",
        f"For the whole list, raise max_tokens to {tokens}.",
    )


def _summary(source: Source, layout: Layout) -> PackPlan:
    inventory, snapshot = layout.inventory, source.snapshot
    reasons = Counter(drop.reason for _, drop in inventory.dropped)
    return PackPlan(
        measured=True,
        passes=not layout.findings,
        profile=source.profile.id,
        commit=snapshot.commit,
        merge_base=inventory.base.commit if inventory.base else None,
        index_matches_head=snapshot.index_matches_head,
        tracked=len(snapshot.entries),
        selected=inventory.selected,
        bytes=sum(item.facts.size for item in inventory.items),
        tokens=inventory.tokens,
        tokenizer=source.tokenizer.name,
        limits=layout.limits,
        findings=layout.findings,
        warnings=layout.warnings,
        shards=[shard.summary() for shard in layout.shards],
        dropped={reason.value: reasons[reason] for reason in DropReason if reasons[reason]},
        dropped_files=[
            DroppedFile(show(entry.path), drop.reason, drop.detail)
            for entry, drop in inventory.dropped
            if drop.reason is not DropReason.DERIVED
        ],
    )

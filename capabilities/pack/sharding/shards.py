"""Cutting the carried files, in path order, into as few shards as the budget allows."""

import math
from dataclasses import dataclass, replace

from majordomus.text import TOKENIZER

from ..counting.inventory import Inventory, Item
from ..counting.measuring import Contents, count_texts
from ..counting.workers import for_each
from ..formats import markdown
from ..outputs import ShardPlan
from ..source.opening import Source


@dataclass(frozen=True)
class Shard:
    file: str
    items: list[Item]
    tokens: int

    def summary(self) -> ShardPlan:
        return ShardPlan(
            file=self.file,
            files=len(self.items),
            first=self.items[0].name,
            last=self.items[-1].name,
            bytes=sum(item.facts.size for item in self.items),
            tokens=self.tokens,
        )

    def text(self, inventory: Inventory, contents: Contents) -> str:
        blocks = (
            markdown.block(item.name, inventory.content(item, contents), item.facts.fence)
            for item in self.items
        )
        return b"".join(blocks).decode()


def shard_inventory(
    source: Source, inventory: Inventory, contents: Contents | None, max_tokens: int | None
) -> list[Shard]:
    """The shards, each with its exact tokens as written."""
    items = inventory.items
    openings = [
        markdown.opening(each.name, each.facts.fence, each.facts.open_ended) for each in items
    ]
    blocks = [
        tokens + item.facts.body_tokens
        for item, tokens in zip(items, count_texts(source, openings), strict=True)
    ]
    if source.tokenizer.name == TOKENIZER:
        return cut_shards(items, blocks, max_tokens)
    # Another vocabulary may have no seam between blocks, so their sum is only an estimate.
    while True:
        estimated = cut_shards(items, blocks, max_tokens)
        shards = _counted_whole(source, inventory, contents or Contents(source.snapshot), estimated)
        if not max_tokens or all(s.tokens <= max_tokens or len(s.items) == 1 for s in shards):
            return shards
        corrections = (
            max(math.ceil((shard.tokens - estimate.tokens) / len(shard.items)), 0)
            for shard, estimate in zip(shards, estimated, strict=True)
            for _ in shard.items
        )
        blocks = [tokens + more for tokens, more in zip(blocks, corrections, strict=True)]


def _counted_whole(
    source: Source, inventory: Inventory, contents: Contents, shards: list[Shard]
) -> list[Shard]:
    tokens: dict[str, int] = {}

    def count(shard: Shard) -> None:
        [tokens[shard.file]] = count_texts(source, [shard.text(inventory, contents)])

    for_each(shards, count, source.call)
    return [replace(shard, tokens=tokens[shard.file]) for shard in shards]


def cut_shards(items: list[Item], block_tokens: list[int], max_tokens: int | None) -> list[Shard]:
    """Adds up the blocks' tokens. A block that is over the budget stands alone."""
    groups: list[list[Item]] = []
    totals: list[int] = []
    for item, tokens in zip(items, block_tokens, strict=True):
        if not groups or (max_tokens and totals[-1] + tokens > max_tokens):
            groups.append([])
            totals.append(0)
        groups[-1].append(item)
        totals[-1] += tokens
    width = max(len(str(len(groups))), 2)
    return [
        Shard(f"{number:0{width}}-shard.md", group, total)
        for number, (group, total) in enumerate(zip(groups, totals, strict=True), 1)
    ]

"""Cutting the carried files, in path order, into as few shards as the budget allows."""

from dataclasses import dataclass

from ..counting.inventory import Item
from ..outputs import ShardPlan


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


def cut_shards(items: list[Item], block_tokens: list[int], max_tokens: int | None) -> list[Shard]:
    """Blocks meet at a seam, so their tokens add up. One that is over the budget stands alone."""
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

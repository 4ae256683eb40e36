"""The shards and their index, for one size of shard."""

from dataclasses import dataclass

from ..counting.inventory import Inventory
from ..counting.measuring import Contents, count_texts
from ..source.opening import Source
from .index_page import index_page
from .shards import Shard, shard_inventory


@dataclass(frozen=True)
class Arrangement:
    shards: list[Shard]
    index: str
    index_tokens: int
    # The tokens of the whole index, if it had to be abridged.
    unabridged_tokens: int | None = None

    @property
    def tokens(self) -> int:
        return self.index_tokens + sum(shard.tokens for shard in self.shards)

    @property
    def heaviest(self) -> int:
        return max([self.index_tokens, *(shard.tokens for shard in self.shards)])


def arrange(
    source: Source, inventory: Inventory, contents: Contents, max_tokens: int | None, *, split: bool
) -> Arrangement:
    shards = shard_inventory(source, inventory, contents, max_tokens, split=split)
    index = index_page(source, inventory, shards, whole=True)
    [tokens] = count_texts(source, [index])
    if not max_tokens or tokens <= max_tokens:
        return Arrangement(shards, index, tokens)
    index = index_page(source, inventory, shards, whole=False)
    return Arrangement(shards, index, count_texts(source, [index])[0], tokens)

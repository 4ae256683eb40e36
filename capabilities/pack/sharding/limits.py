"""The limits that an arrangement breaks. A remedy that names a figure has been tried with it."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

from ..counting.inventory import Inventory
from ..counting.measuring import Contents
from ..display import plural
from ..findings import Code
from ..formats.markdown import INDEX_FILE
from ..outputs import PackFinding
from ..source.opening import Source
from ..source.profile_file import Shards
from .arranging import Arrangement, arrange
from .shards import Block, cut_shards

_SELECT_LESS = "Select less with `exclude` or `paths` (`pack tree` shows what weighs most)"
_MOST_TRIES = 8


class LimitCheck:
    def __init__(
        self, source: Source, inventory: Inventory, contents: Contents, budget: Shards, split: bool
    ) -> None:
        self._source = source
        self._inventory = inventory
        self._contents = contents
        self._budget = budget
        self._split = split
        self.arrangement = self._arrange(budget.max_tokens, split=split)

    def findings(self) -> Iterator[PackFinding]:
        budget, made = self._budget, self.arrangement
        if budget.limits() is None:
            lacking = [name for name in ("max_count", "max_tokens") if not getattr(budget, name)]
            yield PackFinding(
                Code.NO_LIMITS,
                f"the profile '{self._source.profile.id}' sets no {' and no '.join(lacking)}",
                "Add `shards: {max_count: 20, max_tokens: 100000}` to it, or give both as inputs.",
            )
        for block, tokens in self._too_large:
            name = what = block.item.name
            if block.part is not None:
                what = f"line {block.part.lines.first} of {name}"
            message = f"{what} takes {tokens:,} tokens, and a shard holds {budget.max_tokens:,}"
            yield PackFinding(Code.FILE_TOO_LARGE, message, self._too_large_remedy, name)
        if budget.max_tokens and made.index_tokens > budget.max_tokens:
            yield PackFinding(
                Code.INDEX_TOO_LARGE,
                f"{INDEX_FILE} takes {made.index_tokens:,} tokens even without its lists of files, "
                f"and a file holds {budget.max_tokens:,}",
                _either("Shorten the profile's `orientation`", self._larger_shards),
            )
        if not self._is_few_enough(made):
            more_files = f"raise max_count to {len(made.shards) + 1}"
            is_enough = not self._too_large and self._is_small_enough(made)
            yield PackFinding(
                Code.TOO_MANY_SHARDS,
                f"the pack needs {plural(len(made.shards), 'shard')} and an index, "
                f"and may have {plural(budget.max_count or 0, 'file')}",
                _either(_SELECT_LESS, self._larger_shards, more_files if is_enough else None),
            )
        if not self._is_small_enough(made):
            yield PackFinding(
                Code.TOTAL_TOO_LARGE,
                f"the pack takes {made.tokens:,} tokens, and may take {budget.max_total_tokens:,}",
                f"{_SELECT_LESS}, or choose a profile with more room.",
            )

    @cached_property
    def _too_large(self) -> list[tuple[Block, int]]:
        most = self._budget.max_tokens
        shards = self.arrangement.shards
        return [(each.blocks[0], each.tokens) for each in shards if most and each.tokens > most]

    @cached_property
    def _too_large_remedy(self) -> str:
        count = len({block.item.name for block, _ in self._too_large})
        which = "it" if count == 1 else f"the {count:,} files that are too large"
        return _either(f"Exclude {which}", self._splitting(), self._larger_shards)

    def _splitting(self) -> str | None:
        most = self._budget.max_tokens
        if self._split or not most or not self._is_small_enough(self.arrangement):
            return None
        made = self._arrange(most, split=True)
        if made.heaviest > most or not self._is_small_enough(made):
            return None
        more = "" if self._is_few_enough(made) else f" with a max_count of {len(made.shards) + 1}"
        return f"give `split`{more}"

    @cached_property
    def _larger_shards(self) -> str | None:
        """None if no size of shard makes the pack keep to all of its limits."""
        if not self._is_small_enough(self.arrangement) or self._budget.max_count == 1:
            return None
        size = self._least_size()
        for _ in range(_MOST_TRIES):
            made = self._arrange(size, split=self._split)
            if made.heaviest <= size and self._is_few_enough(made):
                return f"raise max_tokens to {size}" if self._is_small_enough(made) else None
            size = made.heaviest if made.heaviest > size else size + size // 50 + 1
        return None

    def _least_size(self) -> int:
        """By the blocks as they are counted now, which another size may shift a little."""
        made, most = self.arrangement, self._budget.max_count
        blocks = [block for shard in made.shards for block in shard.blocks]
        least = max([self._budget.max_tokens or 1, *(tokens for _, tokens in self._too_large)])
        sizes = range(least, max(least, made.tokens))
        if not most:
            return least
        return least + bisect_left(
            sizes, True, key=lambda size: len(cut_shards(blocks, size)) < most
        )

    def _is_few_enough(self, made: Arrangement) -> bool:
        return not self._budget.max_count or len(made.shards) < self._budget.max_count

    def _is_small_enough(self, made: Arrangement) -> bool:
        return not self._budget.max_total_tokens or made.tokens <= self._budget.max_total_tokens

    def _arrange(self, max_tokens: int | None, *, split: bool) -> Arrangement:
        return arrange(self._source, self._inventory, self._contents, max_tokens, split=split)


def _either(*ways: str | None) -> str:
    return ", or ".join(filter(None, ways)) + "."

"""Cutting a text down to a number of tokens."""

from collections.abc import Callable
from typing import NamedTuple

from majordomus.text import Cut, Shortened, cutter_for

from .markers import with_names

# Aiming a little low saves most second counts.
_AIM = 0.97
# A cut that fills less of its allowance than this is tried once more, larger.
_WELL_FILLED = 0.88
# A second try at a large cut is dear, so the first aims further from the limit.
_LARGE_CUT_CHARS = 50_000
_LARGE_AIM = 0.92
_SAMPLE_CHARS = 10_000


class ShrunkText(NamedTuple):
    text: str
    tokens: int
    cuts: list[Cut]


def shrink(
    text: str, tokens: int, max_tokens: int, count: Callable[[str], int], name: str | None = None
) -> ShrunkText | None:
    """Cut a text that costs `tokens`, and keep what matters. None: it cannot get so small.

    With `name`, the name of the part that the text is, the markers name their records.
    """
    cutter = cutter_for(text)

    def cut(chars: int) -> ShrunkText:
        result: Shortened = cutter(chars)
        shortened, cuts = with_names(result, name) if name else result
        return ShrunkText(shortened, count(shortened), cuts)

    chars, aim = int(len(text) * _AIM * max_tokens / tokens), _AIM
    if chars > _LARGE_CUT_CHARS:
        # JSON loses its blanks, so a small cut tells its density better than the original does.
        like = cut(_SAMPLE_CHARS) if text.startswith(("[", "{")) else ShrunkText(text, tokens, [])
        chars = min(len(text) - 1, int(len(like.text) * _LARGE_AIM * max_tokens / like.tokens))
    shrunk = cut(chars)
    if shrunk.tokens < max_tokens * _WELL_FILLED:
        larger = cut(min(len(text) - 1, int(chars * _AIM * max_tokens / shrunk.tokens)))
        return larger if shrunk.tokens < larger.tokens <= max_tokens else shrunk
    while shrunk.tokens > max_tokens:
        if not chars:
            return None
        chars = int(min(chars, len(shrunk.text)) * aim * max_tokens / shrunk.tokens)
        shrunk = cut(chars)
        aim *= _AIM
    return shrunk

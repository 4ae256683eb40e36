"""Cutting a text down to a number of tokens."""

from typing import NamedTuple

from majordomus.text import Cut, count_tokens, cut_around_errors, cut_json

# Aiming a little low saves most second counts.
_AIM = 0.97
# A cut that fills less of its allowance than this is tried once more, larger.
_WELL_FILLED = 0.88
# Here only the budget is a limit, so JSON keeps the levels and keys that its size allows.
_JSON_DEPTH = 16
_JSON_CHARS_PER_KEY = 40
_LEAST_JSON_KEYS = 12


class ShrunkText(NamedTuple):
    text: str
    tokens: int
    cuts: list[Cut]


def shrink(text: str, tokens: int, max_tokens: int) -> ShrunkText | None:
    """Cut a text that costs `tokens`, and keep its error lines. None: it cannot get so small."""
    chars, aim = int(len(text) * _AIM * max_tokens / tokens), _AIM
    shrunk = _cut(text, chars)
    if shrunk.tokens < max_tokens * _WELL_FILLED:
        more = min(len(text) - 1, int(chars * _AIM * max_tokens / shrunk.tokens))
        larger = _cut(text, more)
        return larger if shrunk.tokens < larger.tokens <= max_tokens else shrunk
    while shrunk.tokens > max_tokens:
        if not chars:
            return None
        chars = int(min(chars, len(shrunk.text)) * aim * max_tokens / shrunk.tokens)
        shrunk = _cut(text, chars)
        aim *= _AIM
    return shrunk


def _cut(text: str, chars: int) -> ShrunkText:
    keys = max(_LEAST_JSON_KEYS, chars // _JSON_CHARS_PER_KEY)
    shortened, cuts = cut_json(
        text, max_chars=chars, max_depth=_JSON_DEPTH, max_keys=keys, keep_errors=True
    ) or cut_around_errors(text, chars)
    return ShrunkText(shortened, count_tokens(shortened), cuts)

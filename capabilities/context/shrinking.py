"""Cutting a text down to a number of tokens."""

from typing import NamedTuple

from majordomus._cutting.json_text import cut_json
from majordomus._cutting.records import Cut
from majordomus._cutting.text import cut_around_errors
from majordomus._tokens import count_tokens

# Aiming a little low saves most second counts.
_AIM = 0.94
# Here only the budget is a limit, so JSON keeps the levels and keys that its size allows.
_JSON_DEPTH = 16
_JSON_CHARS_PER_KEY = 40
_LEAST_JSON_KEYS = 12


class Shrunk(NamedTuple):
    text: str
    tokens: int
    cuts: list[Cut]


def shrink(text: str, tokens: int, max_tokens: int) -> Shrunk | None:
    """Cut a text that costs `tokens`, and keep its error lines. None: it cannot get so small."""
    chars, counted, aim = len(text), tokens, _AIM
    while chars:
        chars = int(chars * aim * max_tokens / counted)
        keys = max(_LEAST_JSON_KEYS, chars // _JSON_CHARS_PER_KEY)
        shortened, cuts = cut_json(
            text, max_chars=chars, max_depth=_JSON_DEPTH, max_keys=keys, keep_errors=True
        ) or cut_around_errors(text, chars)
        counted = count_tokens(shortened)
        if counted <= max_tokens:
            return Shrunk(shortened, counted, cuts)
        chars = min(chars, len(shortened))
        aim *= _AIM
    return None

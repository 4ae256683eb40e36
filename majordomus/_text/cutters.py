"""Choosing the cut that suits a text."""

from collections.abc import Callable

from .json_source import parse
from .json_text import cut_json
from .plain_text import Shortened, cut_around_errors
from .source_text import SourceCutter, is_source

# Here only the size is a limit, so JSON keeps the levels and keys that its size allows.
_JSON_DEPTH = 16
_JSON_CHARS_PER_KEY = 40
_LEAST_JSON_KEYS = 12


def cutter_for(text: str) -> Callable[[int], Shortened]:
    """A function that cuts `text` to a number of characters, and may be tried with several.

    JSON stays JSON, source code is cut at its definitions, and anything else keeps its head, its
    tail and its errors.
    """
    if parse(text) is not None:
        return lambda chars: cut_json(
            text,
            max_chars=chars,
            max_depth=_JSON_DEPTH,
            max_keys=max(_LEAST_JSON_KEYS, chars // _JSON_CHARS_PER_KEY),
            keep_errors=True,
        )
    source = SourceCutter(text) if is_source(text) else None

    def cut(max_chars: int) -> Shortened:
        if len(text) <= max_chars:
            return text, []
        return (source and source.cut(max_chars)) or cut_around_errors(text, max_chars)

    return cut

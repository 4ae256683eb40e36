"""What a request costs in tokens. Where providers differ, the count errs high."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ..formats.adapter import as_text
from ..formats.entries import EntryPart, HistoryEntry, Speaker, values_besides
from ..formats.media import Media, find_media, inline_media, is_base64
from .images import USUAL_IMAGE_TOKENS, image_tokens

# OpenAI's chat format: three tokens frame a message, one names its role, three open the answer.
MESSAGE_TOKENS = 4
ANSWER_TOKENS = 3
_TOOL_TOKENS = 8
# Media cost by their pages or seconds, for which the length of their base64 is the only sign.
_CHARS_PER_TOKEN = {"audio": 1000, "video": 200, "file": 200, "text": 5}
# Encrypted reasoning costs what its plain text did.
_SEALED_CHARS_PER_TOKEN = 5
_SEALED_KEYS = ("signature", "encrypted_content", "data")


class Cost(NamedTuple):
    """`guessed` is the share of `tokens` that no rule gave."""

    tokens: int
    guessed: int = 0


class EntryCost(NamedTuple):
    """An entry's cost, and the tokens of each of its parts."""

    tokens: int
    guessed: int
    parts: list[int]


class TokenCounter:
    """Counts for one call, and each distinct text only once."""

    def __init__(self, count: Callable[[str], int], model: str | None = None) -> None:
        self._count = count
        self._model = (model or "").lower()
        self._known: dict[str, int] = {"": 0}

    def text(self, text: str) -> int:
        tokens = self._known.get(text)
        if tokens is None:
            tokens = self._known[text] = self._count(text)
        return tokens

    def entry(self, entry: HistoryEntry) -> EntryCost:
        parts = [self._part(part) for part in entry.parts]
        tokens, guessed = map(sum, zip(self._values(entry.rest), *parts, strict=True))
        return EntryCost(MESSAGE_TOKENS + tokens, guessed, [part.tokens for part in parts])

    def tools(self, tools: list[dict[str, Any]] | None) -> int:
        schemas = ({k: v for k, v in tool.items() if k != "cache_control"} for tool in tools or ())
        return sum(self.text(as_text(schema)) + _TOOL_TOKENS for schema in schemas)

    def system(self, system: Any) -> int:
        """The instructions that a format keeps outside its messages."""
        if not system:
            return 0
        entry = HistoryEntry(0, Speaker.SYSTEM, "system")
        entry.read_content(system, ())
        return self.entry(entry).tokens

    def _part(self, part: EntryPart) -> Cost:
        if isinstance(part.value, str):
            return Cost(self.text(part.value))
        return self._values([part.value])

    def _values(self, values: Iterable[Any]) -> Cost:
        """Calls, names and unknown fields: their values, and a token around each."""
        tokens = guessed = 0
        pending = list(values)
        while pending:
            item = pending.pop()
            if isinstance(item, list):
                pending += item
            elif media := inline_media(item) if isinstance(item, str) else find_media(item):
                cost = self._media(media)
                tokens, guessed = tokens + cost.tokens, guessed + cost.guessed
            elif isinstance(item, dict):
                sealed = [key for key in _SEALED_KEYS if _is_sealed(item.get(key))]
                guess = sum(len(item[key]) for key in sealed) // _SEALED_CHARS_PER_TOKEN
                tokens, guessed = tokens + guess, guessed + guess
                pending += values_besides(item, *sealed)
            elif item is not None:
                tokens += 1 + self.text(str(item))
        return Cost(tokens, guessed)

    def _media(self, media: Media) -> Cost:
        if media.kind == "image":
            tokens = image_tokens(media, self._model)
            return Cost(tokens) if tokens else Cost(USUAL_IMAGE_TOKENS, USUAL_IMAGE_TOKENS)
        guess = (len(media.data) - media.start) // _CHARS_PER_TOKEN[media.kind]
        if media.kind != "text":
            guess = max(USUAL_IMAGE_TOKENS, guess)
        return Cost(guess, guess)


def _is_sealed(value: Any) -> bool:
    return isinstance(value, str) and is_base64(value)

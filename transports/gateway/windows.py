"""What the upstream has taught the gateway about its models' windows."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import lru_cache
from time import monotonic
from typing import NamedTuple

from .discovery import Published
from .overflows import Overflow

_MOST_MODELS = 1024
_LONGEST_NAME = 256
_ASK_AGAIN_SECONDS = 60
# How far a prompt is taken to be over the limit, where the answer leaves a number out.
_UNKNOWN_EXCESS = 1.25
# What stays of a conversation may have costlier tokens than what goes.
_SLACK = 1.05
# One odd request, say with a document that only the upstream can see, must not cut all others.
_MOST_LASTING_SCALE = 2


class Window(NamedTuple):
    """`tokens` are the upstream's, and one of ours makes `scale` of them. `most` is the window
    that the operator gave, which nothing that is learnt may raise."""

    tokens: int
    scale: float = 1
    counts_output: bool = False
    most: int | None = None

    def room(self, output_limit: int | None) -> int:
        """For the prompt, in our tokens."""
        reserved = output_limit if self.counts_output and output_limit else 0
        left = self.tokens - reserved if reserved < self.tokens else self.tokens
        room = max(1, math.floor(left / self.scale))
        return min(room, self.most or room)


def window_after(
    overflow: Overflow, *, sent: int | None, used: int | None, output_limit: int, most: int | None
) -> Window | None:
    """From the answer to a prompt that we counted as `sent`, and fitted to the window `used`."""
    if overflow.limit is None:
        if not (sent and used):
            return None
        return Window(used, max(1, used / sent) * _UNKNOWN_EXCESS, most=most)
    room = overflow.limit - (output_limit if overflow.counts_output else 0)
    if room <= 0:
        return None
    theirs = overflow.prompt_tokens or room * _UNKNOWN_EXCESS
    scale = theirs / sent * _SLACK if sent and theirs > sent else 1
    return Window(overflow.limit, scale, overflow.counts_output, most)


@dataclass
class KnownModel:
    window: Window | None = None
    _ask_at: float = 0
    _was_asked: bool = False
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def ask_once(self, ask: Callable[[], Awaitable[Published]]) -> None:
        """Requests that come meanwhile wait for the answer."""
        async with self._asking:
            if monotonic() < self._ask_at:
                return
            tokens, is_final = await ask()
            if tokens:
                self.window = Window(tokens)
            # Ollama knows better as soon as this request has made it load the model.
            is_loading = tokens is not None and not self._was_asked
            wait = math.inf if is_final else 0 if is_loading else _ASK_AGAIN_SECONDS
            self._ask_at, self._was_asked = monotonic() + wait, True

    def learn(self, window: Window) -> None:
        """From an overflow, once the request that was fitted to it has been accepted."""
        if window.scale <= _MOST_LASTING_SCALE:
            self.window, self._ask_at = window, math.inf


class KnownModels:
    """The models that were named last. Callers choose the names, so there is a limit to both."""

    def __init__(self) -> None:
        self._by_name = lru_cache(_MOST_MODELS)(lambda name: KnownModel())

    def get(self, name: str | None) -> KnownModel:
        return self._by_name(name) if len(name or "") <= _LONGEST_NAME else KnownModel()

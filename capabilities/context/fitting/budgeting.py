"""The budget for a conversation's messages, or why there is none."""

from math import ceil, floor
from typing import NamedTuple

import msgspec

from majordomus import Refused

from ..conversation.counting import ANSWER_TOKENS
from ..conversation.history import History
from ..formats.entries import Speaker
from ..message_types import FitInput, FitLimit
from ..settings import ContextSettings
from ..threshold_types import Threshold, ThresholdMode
from ..thresholds.resolving import exact, resolve
from .levels import Level, Sizer


class Overhead(NamedTuple):
    """What a request costs besides its messages."""

    tools: int
    system: int

    @property
    def tokens(self) -> int:
        return ANSWER_TOKENS + self.tools + self.system


class _Fixed(NamedTuple):
    """The tokens that no cut can save."""

    system: int
    user: int
    pinned: int
    framing: int


def threshold_of(request: FitInput, settings: ContextSettings) -> Threshold:
    if request.max_tokens is not None:
        request = msgspec.structs.replace(
            request,
            mode=ThresholdMode.PERCENTAGE,
            percentage=1.0,
            context_tokens=request.max_tokens,
        )
    return resolve(request, settings)


def find_budget(
    history: History,
    guesses: list[int],
    overhead: Overhead,
    margin: float,
    threshold: Threshold,
    refuse_above: FitLimit,
) -> int:
    """The tokens that the messages may have, or `Refused`.

    Nothing is refused on a guess: where the guessed costs of what must stay are too high for the
    budget, this lowers them in `history.tokens`.
    """
    scale = 1 + exact(margin)
    whole = _whole_entries(history)
    guessed = sum(guesses[index] for index in whole)
    fixed = _fixed(history, guesses, overhead)
    certain, limit = sum(fixed), threshold.trigger_tokens
    if refuse_above is FitLimit.WINDOW:
        wanted = certain + guessed + _least_of_newest(history, whole)
        limit = _stretched(ceil(wanted * scale), threshold)
    # Against the window, the margin is a guess as well.
    if certain * (scale if refuse_above is FitLimit.TRIGGER else 1) > limit:
        raise _refusal(fixed, overhead, margin, threshold, limit)
    tokens = max(certain, floor(limit / scale))
    if certain + guessed > tokens:
        allowed = (tokens - certain) // 2
        for index in whole:
            history.tokens[index] -= guesses[index] - guesses[index] * allowed // guessed
    return tokens - overhead.tokens


def _whole_entries(history: History) -> set[int]:
    system = (index for index, entry in enumerate(history.entries) if entry.role is Speaker.SYSTEM)
    return {*system, *history.users()[-1:], *history.pinned}


def _fixed(history: History, guesses: list[int], overhead: Overhead) -> _Fixed:
    whole = _whole_entries(history)
    certain = {index: max(0, history.tokens[index] - guesses[index]) for index in whole}
    system = sum(tokens for at, tokens in certain.items() if history.role(at) is Speaker.SYSTEM)
    user = sum(certain[index] for index in history.users()[-1:])
    pinned = sum(certain.values()) - system - user
    for step, indexes in enumerate(history.steps):
        if not history.pinned.isdisjoint(indexes):
            pinned += Sizer(history, 0, step, whole).cost(step, Level.BARE)
    return _Fixed(system + overhead.system, user, pinned, overhead.tokens - overhead.system)


def _least_of_newest(history: History, whole: set[int]) -> int:
    newest = len(history.steps) - 1
    return Sizer(history, 0, newest, whole).cost(newest, Level.BRIEF) if history.steps else 0


def _stretched(wanted: int, threshold: Threshold) -> int:
    """The trigger if that is enough, else the window less the output limit, else the window."""
    window = threshold.max_input_tokens or threshold.context_tokens
    beside_output = min(window, threshold.context_tokens - (threshold.max_output_tokens or 0))
    limits = [threshold.trigger_tokens, beside_output]
    if threshold.mode is ThresholdMode.PERCENTAGE:
        limits.append(window)
    return next((limit for limit in limits if wanted <= limit), max(limits))


def _refusal(
    fixed: _Fixed, overhead: Overhead, margin: float, threshold: Threshold, limit: int
) -> Refused:
    needed = ceil(sum(fixed) * (1 + exact(margin)))
    pinned = f"pinned messages and their steps {fixed.pinned:,}, " if fixed.pinned else ""
    added = f", plus a margin of {margin:.0%}" if margin else ""
    cause, remedy = _why_so_small(threshold, needed)
    return Refused(
        f"what must stay whole takes {needed:,} tokens, and the budget is {limit:,}: "
        f"system messages {fixed.system:,}, the latest user message {fixed.user:,}, "
        f"{pinned}tools and framing {fixed.framing:,}{added}{cause}",
        field="messages",
        remedy=f"{remedy}, or shorten those; context.project cuts "
        "text when given limits.system_chars or limits.user_chars",
        data={
            "required_tokens": needed,
            "trigger_tokens": threshold.trigger_tokens,
            "system_tokens": fixed.system,
            "latest_user_tokens": fixed.user,
            "pinned_tokens": fixed.pinned,
            "tools_tokens": overhead.tools,
            "margin": margin,
            "limit_tokens": limit,
            "context_tokens": threshold.context_tokens,
            "context_source": threshold.sources.context_tokens.value,
        },
    )


def _why_so_small(threshold: Threshold, needed: int) -> tuple[str, str]:
    """The output limit's part in a refusal, if it has one, and the remedy."""
    remedy = f"raise the budget to {needed:,} tokens"
    window, output, mode = threshold.context_tokens, threshold.max_output_tokens, threshold.mode
    if not output or mode is ThresholdMode.PERCENTAGE or needed <= window - output:
        return "", remedy
    cause = f"; the output limit reserves {output:,} of the window's {window:,} tokens"
    share = exact(threshold.percentage) if mode is ThresholdMode.MIN else 1
    if needed < min(window * share, threshold.max_input_tokens or window):
        remedy = (
            f"lower the output limit to {window - needed:,} or less (max_output_tokens; in a "
            "chat request, max_tokens or max_completion_tokens)"
        )
    return cause, remedy

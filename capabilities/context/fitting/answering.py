"""`context.fit`: count, plan, carry the plan out, and account for it."""

import logging
from math import ceil

from majordomus import InvalidInput
from majordomus.text import find_tokenizer

from ..conversation.counting import EntryCost, TokenCounter
from ..conversation.history import History, read_history
from ..cutting.changes import Changes, records
from ..cutting.markers import NAME_TOKENS, bare_markers
from ..formats.choosing import ADAPTERS
from ..formats.entries import HistoryEntry, PartKind, Speaker
from ..message_types import FitFallback, FitFallbackReason, FitInput, FitLimit, FitStrategy, Fitted
from ..settings import ContextCall
from ..summarizing.summaries import summarize, summary_allowance
from ..summarizing.summarizer import NoSummary
from ..threshold_types import Threshold, ThresholdSource
from ..thresholds.resolving import exact, resolve_counting
from .applying import Applied, Applier
from .budgeting import Overhead, find_budget, threshold_of
from .planning import make_plan

_log = logging.getLogger("majordomus")


def fit_messages(request: FitInput, call: ContextCall) -> Fitted:
    entries = ADAPTERS[request.format].read(request.messages)
    _check_pins(request)
    threshold = threshold_of(request, call.settings)
    counting = resolve_counting(request.model, request.tokenizer, request.margin, call.settings)
    scale = 1 + exact(counting.margin)
    fitted = Fitted(
        messages=list(request.messages),
        tokens_before=0,
        tokens_after=0,
        estimated=counting.estimated,
        margin=counting.margin,
        threshold=threshold,
        steps=[],
        fallback=None,
        tokenizer=counting.tokenizer,
        meta=records([], request.x_projection_metadata),
    )
    tokenizer = find_tokenizer(counting.tokenizer, call.registry)
    counter = TokenCounter(tokenizer.count, request.model)
    overhead = Overhead(counter.tools(request.tools), counter.system(request.system))
    costs = [counter.entry(entry) for entry in entries]
    tokens = overhead.tokens + sum(cost.tokens for cost in costs)
    if tokens * scale > threshold.trigger_tokens:
        tokens -= _cut(fitted, request, entries, costs, overhead, counter, call)
    fitted.tokens_before = ceil(tokens * scale)
    fitted.tokens_after = ceil((tokens - sum(step.tokens_saved for step in fitted.steps)) * scale)
    return fitted


def _check_pins(request: FitInput) -> None:
    for at, index in enumerate(request.pin):
        if index >= len(request.messages):
            raise InvalidInput(
                f"there is no message {index} to pin: the conversation has {len(request.messages)}",
                field=f"pin[{at}]",
                remedy="give indexes into messages, from 0",
            )


def _cut(
    fitted: Fitted,
    request: FitInput,
    entries: list[HistoryEntry],
    costs: list[EntryCost],
    overhead: Overhead,
    counter: TokenCounter,
    call: ContextCall,
) -> int:
    """Fill in what a conversation over its trigger needs. Gives the guessed tokens it took back."""
    ADAPTERS[request.format].check_cuttable(request.messages)
    marker = max(map(counter.text, bare_markers())) + NAME_TOKENS * request.name_markers
    history = read_history(ADAPTERS[request.format], entries, costs, set(request.pin), marker)
    guesses = [
        min(cost.guessed, tokens) for cost, tokens in zip(costs, history.tokens, strict=True)
    ]
    planned = sum(history.tokens)
    limits = fitted.margin, fitted.threshold, request.refuse_above
    budget = find_budget(history, guesses, overhead, *limits)
    taken_back = planned - sum(history.tokens)
    if sum(cost.tokens for cost in costs) - taken_back > budget:
        applied, fitted.fallback = _compress(request, history, costs, budget, counter, call)
        fitted.messages, fitted.steps = applied.messages, applied.steps
        fitted.meta = records(applied.cuts, request.x_projection_metadata)
        if fitted.threshold.sources.context_tokens is ThresholdSource.FALLBACK:
            fitted.warning = _fallback_warning(fitted.threshold)
            # Whoever holds a request against the window learns that window, and logs it then.
            if request.refuse_above is FitLimit.TRIGGER:
                _log.warning("context.fit: %s", fitted.warning)
    return taken_back


def _fallback_warning(threshold: Threshold) -> str:
    subject = f"the window of {threshold.model!r:.100}" if threshold.model else "the window"
    return (
        f"{subject} is not known, so the conversation was cut for the fallback of "
        f"{threshold.context_tokens:,} tokens; give context_tokens, or an entry in context.models"
    )


def _compress(
    request: FitInput,
    history: History,
    costs: list[EntryCost],
    budget: int,
    counter: TokenCounter,
    call: ContextCall,
) -> tuple[Applied, FitFallback | None]:
    def planned(summary_tokens: int) -> Applier:
        plan = make_plan(history, budget, summary_tokens, call.check_cancelled)
        adapter = ADAPTERS[request.format]
        changes = Changes(adapter, request.messages, history.entries, request.name_markers)
        return Applier(history, costs, plan, changes, counter)

    if request.strategy is FitStrategy.TRUNCATE:
        return planned(0).apply(), None
    applier = planned(summary_allowance(budget, call.settings))
    # Between the users' messages that stay, the assistant's answers are all but gone too.
    answers = (piece for piece in applier.plan.old_caps if piece.kind is PartKind.TEXT)
    said = [piece.entry for piece in answers if history.role(piece.entry) is Speaker.ASSISTANT]
    lost = sorted({*applier.dropped, *(said if applier.plan.summary_tokens else ())})
    if not lost:
        return applier.apply(), None
    try:
        if applier.summary_host(lost) is None:
            raise NoSummary(
                FitFallbackReason.NO_ROOM_FOR_SUMMARY,
                "no step stays that a summary could stand before; raise the budget",
            )
        entries = {index: history.entries[index] for index in lost}
        summary = summarize(entries, applier.plan.summary_tokens, counter.text, call)
    except NoSummary as failure:
        _log.warning("context.fit: no summary, so steps were dropped: %s", failure.fallback.detail)
        return planned(0).apply(), failure.fallback
    return applier.apply(summary), None

"""`context.fit`: count, plan, carry the plan out, and account for it."""

import logging
from collections import defaultdict
from math import ceil, floor
from typing import NamedTuple

import msgspec

from majordomus import Refused
from majordomus.text import Cut, CutKept, CutOmitted, CutSize, TruncationType, locate

from ..conversation.counting import Cost, count_frame, count_message
from ..conversation.history import History, Piece, read_history
from ..conversation.messages import (
    MessageText,
    check_cuttable,
    check_messages,
    location_of,
    with_texts,
)
from ..cutting.projecting import records
from ..cutting.shrinking import ShrunkText, shrink
from ..message_types import (
    FitAction,
    FitFallback,
    FitInput,
    FitStep,
    FitStrategy,
    Fitted,
    Message,
)
from ..settings import ContextCall, ContextSettings
from ..summarizing.summaries import Summary, summarize, summary_allowance
from ..summarizing.summarizer import NoSummary
from ..threshold_types import Threshold, ThresholdMode
from ..thresholds.resolving import exact, is_estimate, resolve, resolve_margin
from .planning import Plan, dropped_messages, make_plan

_log = logging.getLogger("majordomus")


class _Changes(NamedTuple):
    plan: Plan
    shrunk: dict[Piece, ShrunkText]
    dropped: list[int]
    summary: Summary | None = None


def fit_messages(request: FitInput, call: ContextCall) -> Fitted:
    check_messages(request.messages)
    threshold = _threshold(request, call.settings)
    margin = resolve_margin(request.margin, request.model, call.settings)
    scale = 1 + exact(margin)
    frame = count_frame(request.tools)
    costs = [count_message(message) for message in request.messages]
    tokens = frame + sum(cost.tokens for cost in costs)

    messages, fallback = list(request.messages), None
    steps: list[FitStep] = []
    cuts: list[Cut] = []
    if tokens * scale > threshold.trigger_tokens:
        check_cuttable(request.messages)
        history = read_history(request.messages, costs)
        _refuse_if_hopeless(history, frame, margin, threshold)
        budget = floor(threshold.trigger_tokens / scale) - frame
        changes, fallback = _compress(request, costs, history, budget, call)
        messages = _apply(request.messages, costs, changes)
        steps = _steps_taken(costs, changes)
        if request.x_projection_metadata:
            cuts = _cuts(request.messages, costs, changes)
    return Fitted(
        messages=messages,
        tokens_before=ceil(tokens * scale),
        tokens_after=ceil((tokens - sum(step.tokens_saved for step in steps)) * scale),
        estimated=is_estimate(request.model),
        margin=margin,
        threshold=threshold,
        steps=steps,
        fallback=fallback,
        meta=records(cuts, request.x_projection_metadata),
    )


def _threshold(request: FitInput, settings: ContextSettings) -> Threshold:
    if request.max_tokens is not None:
        request = msgspec.structs.replace(
            request,
            mode=ThresholdMode.PERCENTAGE,
            percentage=1.0,
            context_tokens=request.max_tokens,
        )
    return resolve(request, settings)


def _refuse_if_hopeless(history: History, frame: int, margin: float, threshold: Threshold) -> None:
    budget = threshold.trigger_tokens
    system = sum(tokens for index, tokens in enumerate(history.tokens) if history.is_system(index))
    users = [index for index, role in enumerate(history.roles) if role == "user"]
    user = history.tokens[users[-1]] if users else 0
    needed = ceil((system + user + frame) * (1 + exact(margin)))
    if needed <= budget:
        return
    added = f", plus a margin of {margin:.0%}" if margin else ""
    cause, remedy = _why_so_small(threshold, needed)
    raise Refused(
        f"what must stay whole takes {needed:,} tokens, and the budget is {budget:,}: "
        f"system messages {system:,}, the latest user message {user:,}, "
        f"tools and framing {frame:,}{added}{cause}",
        field="messages",
        remedy=f"{remedy}, or shorten those; context.project cuts "
        "text when given limits.system_chars or limits.user_chars",
        data={
            "required_tokens": needed,
            "trigger_tokens": budget,
            "system_tokens": system,
            "latest_user_tokens": user,
            "tools_tokens": frame - count_frame(None),
            "margin": margin,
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


def _compress(
    request: FitInput, costs: list[Cost], history: History, budget: int, call: ContextCall
) -> tuple[_Changes, FitFallback | None]:
    if request.strategy is FitStrategy.TRUNCATE:
        return _truncate(costs, history, budget, 0, call), None
    changes = _truncate(costs, history, budget, summary_allowance(budget, call.settings), call)
    if not changes.dropped:
        return changes, None
    try:
        dropped = {index: request.messages[index] for index in changes.dropped}
        summary = summarize(dropped, changes.plan.summary_tokens, call)
    except NoSummary as failure:
        _log.warning("context.fit: no summary, so steps were dropped: %s", failure.fallback.detail)
        return _truncate(costs, history, budget, 0, call), failure.fallback
    return changes._replace(summary=summary), None


def _truncate(
    costs: list[Cost], history: History, budget: int, summary_tokens: int, call: ContextCall
) -> _Changes:
    while True:
        plan = make_plan(history, budget, summary_tokens)
        caps = plan.old_caps | plan.recent_caps
        shrunk = {}
        for piece, cap in caps.items():
            call.check_cancelled()
            if result := shrink(_text(costs, piece).value, piece.tokens, cap):
                shrunk[piece] = result
            else:
                # A few costly characters may be shorter than any marker. Plan again around them.
                history.keep_whole(piece)
        if len(shrunk) == len(caps):
            return _Changes(plan, shrunk, dropped_messages(history, plan))


def _text(costs: list[Cost], piece: Piece) -> MessageText:
    return costs[piece.message].texts[piece.text][0]


def _apply(messages: list[Message], costs: list[Cost], changes: _Changes) -> list[Message]:
    texts = defaultdict(list)
    for piece, shrunk in changes.shrunk.items():
        texts[piece.message].append(_text(costs, piece)._replace(value=shrunk.text))
    dropped = set(changes.dropped)
    fitted = []
    for index, message in enumerate(messages):
        if changes.summary and index == changes.summary.covers[0]:
            fitted.append(changes.summary.message)
        if index not in dropped:
            fitted.append(with_texts(message, texts[index]) if index in texts else message)
    return fitted


def _steps_taken(costs: list[Cost], changes: _Changes) -> list[FitStep]:
    def shrinking(action: FitAction, pieces: dict[Piece, int]) -> FitStep:
        saved = sum(piece.tokens - changes.shrunk[piece].tokens for piece in pieces)
        return FitStep(action, len({piece.message for piece in pieces}), saved)

    def removing(action: FitAction, indexes: set[int], added: int = 0) -> FitStep:
        return FitStep(action, len(indexes), sum(costs[index].tokens for index in indexes) - added)

    covered = set(changes.summary.covers if changes.summary else ())
    summary_tokens = count_message(changes.summary.message).tokens if changes.summary else 0
    steps = [
        shrinking(FitAction.SHRINK_OLD_RESULTS, changes.plan.old_caps),
        removing(FitAction.DROP_STEPS, set(changes.dropped) - covered),
        removing(FitAction.SUMMARIZE_STEPS, covered, summary_tokens),
        shrinking(FitAction.SHRINK_RECENT_RESULTS, changes.plan.recent_caps),
    ]
    return [step for step in steps if step.messages]


def _cuts(messages: list[Message], costs: list[Cost], changes: _Changes) -> list[Cut]:
    cuts: dict[int, list[Cut]] = defaultdict(list)
    for piece in sorted(changes.shrunk):
        place = location_of(piece.message, messages[piece.message], _text(costs, piece))
        cuts[piece.message] += locate(changes.shrunk[piece].cuts, place)
    covered = set(changes.summary.covers if changes.summary else ())
    for index in changes.dropped:
        kind, marker = TruncationType.MESSAGE_DROPPED, ""
        if changes.summary and index in covered:
            kind, marker = TruncationType.MESSAGE_SUMMARIZED, changes.summary.marker
        tokens = costs[index].tokens
        sizes = CutSize(tokens=tokens), CutKept(tokens=0), CutOmitted(tokens=tokens)
        cuts[index].append(Cut(kind, *sizes, marker, location_of(index, messages[index])))
    return [cut for index in sorted(cuts) for cut in cuts[index]]

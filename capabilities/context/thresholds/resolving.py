"""The one place that decides when a conversation is compressed."""

from fractions import Fraction
from math import floor
from typing import NamedTuple, TypeVar

from majordomus.text import TOKENIZER, tokenizer_for_model

from ..settings import ContextSettings, ModelSettings
from ..threshold_types import (
    Threshold,
    ThresholdFallback,
    ThresholdInput,
    ThresholdMode,
    ThresholdSource,
    ThresholdSources,
)
from .catalogue import ModelLimits, bare_name, base_name, find_limits

T = TypeVar("T")

_DEFAULT_MODE = ThresholdMode.PERCENTAGE
_DEFAULT_PERCENTAGE = 0.82
_UNKNOWN_MODEL = ModelLimits(0, 0, 0)


def resolve(request: ThresholdInput, settings: ContextSettings) -> Threshold:
    """Take each value from its first source, and work out the trigger exactly."""
    entry = _entry(request.model, settings)
    row = (find_limits(request.model) if request.model else None) or _UNKNOWN_MODEL
    mode, mode_source = _configured(request.mode, entry.mode, settings.mode) or (
        _DEFAULT_MODE,
        ThresholdSource.DEFAULT,
    )
    percentage, percentage_source = _configured(
        request.percentage, entry.percentage, settings.percentage
    ) or (_DEFAULT_PERCENTAGE, ThresholdSource.DEFAULT)
    window, window_source = _configured(
        request.context_tokens, entry.context_tokens, None
    ) or _unconfigured_window(row, settings)
    output, output_source = _configured(
        request.max_output_tokens, entry.max_output_tokens, settings.max_output_tokens
    ) or _catalogue_output(row, window)

    reserve = None if output is None else max(Fraction(0), 1 - Fraction(output, window))
    share = _share(mode, exact(percentage), reserve)
    # A window above the catalogue's describes another deployment, with another input limit.
    input_limit = row.input if 0 < row.input < window <= row.context else None
    fell_back = reserve is None and mode is not ThresholdMode.PERCENTAGE
    return Threshold(
        model=request.model,
        mode=mode,
        percentage=percentage,
        context_tokens=window,
        max_output_tokens=output,
        max_input_tokens=input_limit,
        sources=ThresholdSources(mode_source, percentage_source, window_source, output_source),
        output_threshold=None if reserve is None else float(reserve),
        effective_threshold=float(share),
        trigger_tokens=min(floor(window * share), input_limit or window),
        fallback_reason=ThresholdFallback.MAX_OUTPUT_TOKENS_UNAVAILABLE if fell_back else None,
    )


class Counting(NamedTuple):
    """How a model's tokens are counted."""

    tokenizer: str
    margin: float
    estimated: bool


def resolve_counting(
    model: str | None, tokenizer: str | None, margin: float | None, settings: ContextSettings
) -> Counting:
    """The input beats the model's entry, which beats what the model's name tells."""
    entry = _entry(model, settings)
    family = tokenizer_for_model(bare_name(model)) if model else None
    known = tokenizer or entry.tokenizer or family
    # Our framing is that of OpenAI's current models. With no model, the count is simply ours.
    estimated = bool(model) and not known == family == TOKENIZER
    general = settings.template_margin if known else settings.margin
    found = _configured(margin, entry.margin, general if estimated else None)
    return Counting(known or TOKENIZER, found[0] if found else 0.0, estimated)


def exact(share: float) -> Fraction:
    """The decimal that was written: 0.29 of 100 is 29, where floats give 28.999…"""
    return Fraction(repr(share))


def _entry(model: str | None, settings: ContextSettings) -> ModelSettings:
    if model is None:
        return ModelSettings()
    if model in settings.models:
        return settings.models[model]
    entries = {name.lower(): entry for name, entry in settings.models.items()}
    names = (model.lower(), bare_name(model), base_name(model), bare_name(base_name(model)))
    return next((entries[name] for name in names if name in entries), ModelSettings())


def _configured(
    asked: T | None, of_model: T | None, of_module: T | None
) -> tuple[T, ThresholdSource] | None:
    if asked is not None:
        return asked, ThresholdSource.INPUT
    if of_model is not None:
        return of_model, ThresholdSource.MODEL
    if of_module is not None:
        return of_module, ThresholdSource.SETTING
    return None


def _unconfigured_window(
    row: ModelLimits, settings: ContextSettings
) -> tuple[int, ThresholdSource]:
    if row.context:
        return row.context, ThresholdSource.CATALOGUE
    return settings.fallback_context_tokens, ThresholdSource.FALLBACK


def _catalogue_output(row: ModelLimits, window: int) -> tuple[int | None, ThresholdSource | None]:
    # An output limit as large as the window only says that the two share it.
    if 0 < row.output < min(row.context, window):
        return row.output, ThresholdSource.CATALOGUE
    return None, None


def _share(mode: ThresholdMode, percentage: Fraction, reserve: Fraction | None) -> Fraction:
    if reserve is None or mode is ThresholdMode.PERCENTAGE:
        return percentage
    if mode is ThresholdMode.OUTPUT_RESERVE:
        return reserve
    return min(percentage, reserve) if mode is ThresholdMode.MIN else max(percentage, reserve)

"""`context.models`: the configured models, or those whose names hold some words."""

from ..settings import ContextSettings
from ..threshold_types import ModelsInput, ModelThresholds, ThresholdInput, ThresholdSource
from .catalogue import catalogue_date, catalogue_names
from .resolving import resolve

_MOST_FOUND = 20
_NONE_CONFIGURED = (
    "No model is configured. To look one up, give `model` a name or a part of one, such as gpt-4o "
    "or claude. To add your own, use the setting context.models."
)


def list_models(request: ModelsInput, settings: ContextSettings) -> ModelThresholds:
    if wanted := (request.model or "").strip():
        names, notice = _search(wanted, settings)
    else:
        names, notice = sorted(settings.models), None if settings.models else _NONE_CONFIGURED
    found = [resolve(ThresholdInput(model=name), settings) for name in names]
    return ModelThresholds(found, catalogue_date(), notice)


def _search(wanted: str, settings: ContextSettings) -> tuple[list[str], str | None]:
    """The name itself comes first, if `fit` would know its window."""
    window = resolve(ThresholdInput(model=wanted), settings).sources.context_tokens
    found = {} if window is ThresholdSource.FALLBACK else {wanted.lower(): wanted}
    words = wanted.lower().split()
    for name in [*sorted(settings.models), *catalogue_names()]:
        if all(word in name.lower() for word in words):
            found.setdefault(name.lower(), name)
    notice = None
    if not found:
        notice = (
            f"No model has such a name, so it would get the fallback window of "
            f"{settings.fallback_context_tokens:,} tokens. Try a shorter part of the name, or add "
            "the model to the setting context.models."
        )
    elif len(found) > _MOST_FOUND:
        notice = f"These are {_MOST_FOUND} of {len(found):,} models. Give more of the name."
    return list(found.values())[:_MOST_FOUND], notice

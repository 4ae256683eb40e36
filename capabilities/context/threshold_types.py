"""Input and output of `context.threshold` and `context.models`."""

from __future__ import annotations

import enum
from typing import Annotated

import msgspec
from msgspec import Meta

MOST_TOKENS = 10**12


class ThresholdMode(enum.Enum):
    """How the threshold follows from the percentage and the output reserve."""

    PERCENTAGE = "percentage"
    OUTPUT_RESERVE = "output_reserve"
    MIN = "min"
    MAX = "max"


class ThresholdSource(enum.Enum):
    """Where a value came from. An earlier source beats a later one."""

    INPUT = "input"
    MODEL = "model"
    SETTING = "setting"
    CATALOGUE = "catalogue"
    FALLBACK = "fallback"
    DEFAULT = "default"


class ThresholdFallback(enum.Enum):
    """Why the percentage was used in a mode that asks for more."""

    MAX_OUTPUT_TOKENS_UNAVAILABLE = "max_output_tokens_unavailable"


Mode = Annotated[
    ThresholdMode | None,
    Meta(description="Use the percentage, the output reserve, or the smaller or larger of them."),
]
Percentage = Annotated[
    Annotated[float, Meta(gt=0, le=1)] | None,
    Meta(description="The share of the window that may fill, above 0 and up to 1."),
]
ContextTokens = Annotated[
    Annotated[int, Meta(ge=1, le=MOST_TOKENS)] | None, Meta(description="The model's window.")
]
OutputTokens = Annotated[
    Annotated[int, Meta(ge=0, le=MOST_TOKENS)] | None,
    Meta(description="The tokens to reserve for the answer."),
]
Margin = Annotated[
    Annotated[float, Meta(ge=0, le=10)] | None,
    Meta(description="The share to add to a count for another tokenizer: 0.15 adds 15%."),
]
TokenizerName = Annotated[
    str | None,
    Meta(description="The vocabulary to count in; by default that of the model's family."),
]


class ThresholdInput(msgspec.Struct, kw_only=True):
    """What is absent or null comes from the settings, then from the catalogue."""

    mode: Mode = None
    percentage: Percentage = None
    model: Annotated[str | None, Meta(description="As in `gpt-4o` or `openai/gpt-4o`.")] = None
    context_tokens: ContextTokens = None
    max_output_tokens: OutputTokens = None


class ThresholdSources(msgspec.Struct):
    """Where each value came from."""

    mode: Annotated[ThresholdSource, Meta(description="Of the mode.")]
    percentage: Annotated[ThresholdSource, Meta(description="Of the percentage.")]
    context_tokens: Annotated[ThresholdSource, Meta(description="Of the window.")]
    max_output_tokens: Annotated[
        ThresholdSource | None, Meta(description="Of the output limit; null without one.")
    ]


class Threshold(msgspec.Struct, kw_only=True):
    """When a conversation for this model is compressed."""

    model: Annotated[str | None, Meta(description="The model that was asked about.")]
    mode: Annotated[ThresholdMode, Meta(description="The mode.")]
    percentage: Annotated[float, Meta(description="The percentage.")]
    context_tokens: Annotated[int, Meta(description="The window, C.")]
    max_output_tokens: Annotated[int | None, Meta(description="The output limit, O, if known.")]
    max_input_tokens: Annotated[
        int | None, Meta(description="The catalogue's input limit, which caps the trigger.")
    ]
    sources: Annotated[ThresholdSources, Meta(description="Where each value came from.")]
    output_threshold: Annotated[float | None, Meta(description="max(0, 1 - O/C); null without O.")]
    effective_threshold: Annotated[float, Meta(description="The share that the mode gives.")]
    trigger_tokens: Annotated[int, Meta(description="Compression starts strictly above this.")]
    fallback_reason: Annotated[
        ThresholdFallback | None, Meta(description="Why the mode fell back to the percentage.")
    ]


class ModelsInput(msgspec.Struct, kw_only=True):
    """Which models to list."""

    model: Annotated[
        Annotated[str, Meta(max_length=200)] | None,
        Meta(description="A name or a part of one. Without it, the models in the settings."),
    ] = None


class ModelThresholds(msgspec.Struct, omit_defaults=True):
    """The models that were asked for."""

    models: Annotated[list[Threshold], Meta(description="Each one's threshold, by name.")]
    catalogue_date: Annotated[str, Meta(description="The date of the models.dev extract.")]
    notice: Annotated[
        str | None, Meta(description="Why the list is empty or cut short, and what to do.")
    ] = None

"""Input and output of `context.project` and `context.fit`."""

from __future__ import annotations

import enum
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from majordomus import Header, Whole
from majordomus.text import MIN_CHARS, TOKENIZER, CutReport

from .threshold_types import MOST_TOKENS, Margin, Threshold, ThresholdInput, TokenizerName

Message = dict[str, Any]


class MessageFormat(enum.Enum):
    """The API whose messages these are."""

    OPENAI_CHAT = "openai-chat"
    ANTHROPIC = "anthropic"
    OPENAI_RESPONSES = "openai-responses"


_ROLE = {"properties": {"role": {"type": "string"}}}
InputMessages = Annotated[
    list[Annotated[Message, Meta(extra_json_schema=_ROLE)]],
    Meta(description="The messages, or for Responses its `input`. Unknown fields pass through."),
]
Format = Annotated[MessageFormat, Meta(description="The messages' format, in and out.")]
_System = Annotated[
    str | list[dict[str, Any]] | None,
    Meta(description="Anthropic's `system`, or the `instructions` of Responses."),
]
_NameMarkers = Annotated[
    bool, Meta(description="Each marker names its record, for a model that can call `recall`.")
]
_OutputMessages = Annotated[list[Message], Whole, Meta(description="The messages to send.")]
_OptIn = Annotated[
    Literal["structured"] | None,
    Header("x-projection-metadata"),
    Meta(description="`structured` adds `_meta`, with a record of every cut."),
]
_Chars = Annotated[int, Meta(ge=MIN_CHARS, le=10**9)]
_Count = Annotated[int, Meta(ge=1, le=10**6)]


class ProjectionMeta(msgspec.Struct):
    """What was asked for with `x_projection_metadata`."""

    projection: Annotated[CutReport, Meta(description="A record of every cut.")]


_Records = Annotated[ProjectionMeta, Meta(description="Only with `x_projection_metadata`.")]


class ProjectionLimits(msgspec.Struct, kw_only=True):
    """The most that one text may hold. A limit includes its marker."""

    tool_lines: Annotated[int, Meta(ge=3, le=10**6, description="Lines of tool text.")] = 24
    head_lines: Annotated[_Count, Meta(description="Lines kept at the start of it.")] = 10
    tail_lines: Annotated[_Count, Meta(description="Lines kept at the end of it.")] = 6
    tool_chars: Annotated[_Chars, Meta(description="Characters of tool text or JSON.")] = 1600
    assistant_chars: Annotated[_Chars, Meta(description="Characters of assistant text.")] = 1800
    system_chars: Annotated[_Chars | None, Meta(description="Of system and developer text.")] = None
    user_chars: Annotated[_Chars | None, Meta(description="Of user text.")] = None
    argument_chars: Annotated[_Chars | None, Meta(description="Of a call's arguments.")] = None
    json_depth: Annotated[int, Meta(ge=1, le=64, description="Levels of JSON that is cut.")] = 4
    json_keys: Annotated[_Count, Meta(description="Keys of each object in it.")] = 12


class ProjectInput(msgspec.Struct, kw_only=True):
    """A conversation, and the limits for each of its messages."""

    messages: InputMessages
    limits: Annotated[ProjectionLimits, Meta(description="Limits to override.")] = msgspec.field(
        default_factory=ProjectionLimits
    )
    format: Format = MessageFormat.OPENAI_CHAT
    system: _System = None
    name_markers: _NameMarkers = False
    x_projection_metadata: _OptIn = None


class Projection(msgspec.Struct, kw_only=True):
    """The same messages, each within its limits."""

    messages: _OutputMessages
    system: (
        Annotated[
            str | list[dict[str, Any]], Whole, Meta(description="The input's, within its limit.")
        ]
        | UnsetType
    ) = UNSET
    meta: _Records | UnsetType = msgspec.field(name="_meta", default=UNSET)
    warning: (
        Annotated[str, Meta(description="Set if results in another format passed uncut.")]
        | UnsetType
    ) = UNSET


class FitStrategy(enum.Enum):
    """What becomes of the oldest steps."""

    TRUNCATE = "truncate"
    SUMMARIZE = "summarize"


class FitLimit(enum.Enum):
    """A number of tokens that a conversation is held against."""

    TRIGGER = "trigger"
    WINDOW = "window"


class FitAction(enum.Enum):
    """A way to save tokens."""

    SHRINK_OLD_RESULTS = "shrink_old_results"
    DROP_STEPS = "drop_steps"
    SUMMARIZE_STEPS = "summarize_steps"
    SHRINK_RECENT_RESULTS = "shrink_recent_results"


class FitFallbackReason(enum.Enum):
    """Why there is no summary."""

    SUMMARIZER_NOT_CONFIGURED = "summarizer_not_configured"
    SUMMARIZER_UNREACHABLE = "summarizer_unreachable"
    SUMMARIZER_TIMEOUT = "summarizer_timeout"
    SUMMARIZER_ERROR = "summarizer_error"
    SUMMARY_EMPTY = "summary_empty"
    NO_ROOM_FOR_SUMMARY = "no_room_for_summary"


class FitInput(ThresholdInput, kw_only=True):
    """A conversation, and its model's threshold or a plain budget."""

    messages: InputMessages
    tools: Annotated[
        list[dict[str, Any]] | None, Meta(description="The request's tools. They count.")
    ] = None
    max_tokens: Annotated[
        Annotated[int, Meta(ge=1, le=MOST_TOKENS)] | None,
        Meta(
            description="The budget for the messages and tools, in place of the mode, the "
            "percentage and the window. Not OpenAI's output limit: that is `max_output_tokens`."
        ),
    ] = None
    strategy: Annotated[FitStrategy, Meta(description="Drop old steps, or summarise them.")] = (
        FitStrategy.TRUNCATE
    )
    margin: Margin = None
    format: Format = MessageFormat.OPENAI_CHAT
    system: _System = None
    pin: Annotated[
        list[Annotated[int, Meta(ge=0)]],
        Meta(description="The indexes of messages that must stay whole, from 0."),
    ] = msgspec.field(default_factory=list)
    tokenizer: TokenizerName = None
    name_markers: _NameMarkers = False
    refuse_above: Annotated[
        FitLimit,
        Meta(description="With `window`, what must stay may pass the trigger, up to the window."),
    ] = FitLimit.TRIGGER
    x_projection_metadata: _OptIn = None


class FitStep(msgspec.Struct):
    """One thing that was done."""

    action: Annotated[FitAction, Meta(description="What was done.")]
    messages: Annotated[int, Meta(description="To how many messages.")]
    tokens_saved: Annotated[int, Meta(description="The tokens it saved, without the margin.")]


class FitFallback(msgspec.Struct):
    """The strategy `truncate` ran in place of `summarize`."""

    reason: Annotated[FitFallbackReason, Meta(description="Why.")]
    detail: Annotated[str, Meta(description="The same in words, with a remedy.")]


class Fitted(msgspec.Struct, kw_only=True):
    """A conversation within its budget."""

    messages: _OutputMessages
    tokens_before: Annotated[int, Meta(description="The input's count, with tools and margin.")]
    tokens_after: Annotated[int, Meta(description="The output's. At most the trigger.")]
    estimated: Annotated[bool, Meta(description="The provider may count otherwise.")]
    margin: Annotated[float, Meta(description="The share that was added to both counts.")]
    threshold: Annotated[Threshold, Meta(description="Its `trigger_tokens` is the budget.")]
    steps: Annotated[list[FitStep], Meta(description="What was done; empty if nothing was.")]
    fallback: Annotated[FitFallback | None, Meta(description="Set if a summary failed.")]
    tokenizer: Annotated[str, Meta(description="The vocabulary of the counts.")] = TOKENIZER
    warning: (
        Annotated[str, Meta(description="Set if the cuts rest on the fallback window.")] | UnsetType
    ) = UNSET
    meta: _Records | UnsetType = msgspec.field(name="_meta", default=UNSET)

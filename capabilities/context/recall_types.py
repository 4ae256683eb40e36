"""Input and output of `context.recall`."""

from __future__ import annotations

from typing import Annotated

import msgspec
from msgspec import Meta

from .message_types import Format, InputMessages, MessageFormat

_Line = Annotated[int, Meta(ge=1)]


class RecallInput(msgspec.Struct, kw_only=True):
    """The full history, and what to get back from it."""

    messages: InputMessages
    record: Annotated[str, Meta(description="A record's id, as its marker names it.")]
    start_line: Annotated[
        _Line | None, Meta(description="The first line of the original text to give, from 1.")
    ] = None
    end_line: Annotated[_Line | None, Meta(description="The last line to give.")] = None
    search: Annotated[
        Annotated[str, Meta(min_length=1, max_length=1000)] | None,
        Meta(description="Give only the lines that hold these words, in any letter case."),
    ] = None
    context_lines: Annotated[
        int, Meta(ge=0, le=100, description="Lines to give around each match.")
    ] = 2
    max_chars: Annotated[
        int, Meta(ge=1000, le=10**9, description="The most to give in one answer.")
    ] = 8000
    format: Format = MessageFormat.OPENAI_CHAT


class Recalled(msgspec.Struct, kw_only=True):
    """What a cut left out."""

    text: Annotated[
        str, Meta(description="The lines. Those of a search each start with their number.")
    ]
    start_line: Annotated[int | None, Meta(description="The first line given, if any was.")]
    end_line: Annotated[int | None, Meta(description="The last line given.")]
    total_lines: Annotated[int, Meta(description="The lines of the whole original text.")]
    matches: Annotated[int | None, Meta(description="The lines that a search found.")]
    next_line: Annotated[
        int | None, Meta(description="If there is more, the `start_line` that gets it.")
    ]

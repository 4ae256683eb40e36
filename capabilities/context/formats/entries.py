"""What every format comes down to: who speaks, which parts may shrink, and which calls pair up."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import UNSET

from majordomus.text import CutLocation

from .media import find_media

# The keys and indexes that lead from a message to one of its values.
Path = tuple[str | int, ...]

_TEXT_TYPES = ("text", "input_text", "output_text")


class Speaker(enum.Enum):
    SYSTEM = enum.auto()
    USER = enum.auto()
    ASSISTANT = enum.auto()
    RESULT = enum.auto()
    OTHER = enum.auto()


class PartKind(enum.Enum):
    TEXT = enum.auto()
    ARGUMENTS = enum.auto()
    MEDIA = enum.auto()
    # Reasoning as plain text, which may be cut.
    REASONING = enum.auto()
    # Signed or encrypted reasoning, which stays whole or goes.
    SEALED = enum.auto()
    # Sealed reasoning that is valid only while nothing before it changes.
    BOUND = enum.auto()


class EntryPart(NamedTuple):
    """A value that may be cut. It is a string, unless it is media or sealed."""

    kind: PartKind
    path: Path
    value: Any
    call_id: str | None = None


class ToolCall(NamedTuple):
    id: str | None
    name: str
    arguments: str


@dataclass(slots=True)
class HistoryEntry:
    """A message, or the blocks of one that have the same role."""

    message: int
    role: Speaker
    # The role as the caller spelled it, or the item's type.
    label: str
    parts: list[EntryPart] = field(default_factory=list)
    # What else takes tokens, and passes through as it came.
    rest: list[Any] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    # The ids of the calls that it answers.
    answers: list[str] = field(default_factory=list)
    failed: bool = False
    # The provider needs it as it is.
    pinned: bool = False
    # It came from the model in one answer with the entry before.
    continues: bool = False
    # Its places in the message's content, if the message has other entries too.
    blocks: list[int] | None = None

    def texts(self) -> list[str]:
        return [part.value for part in self.parts if part.kind is PartKind.TEXT]

    def read_content(self, content: Any, path: Path) -> None:
        """Take in a string, or a list of content parts."""
        if isinstance(content, str):
            self.parts.append(EntryPart(PartKind.TEXT, path, content))
        elif isinstance(content, list):
            for at, block in enumerate(content):
                self.read_block(block, (*path, at))
        else:
            self.rest.append(content)

    def read_block(self, block: Any, path: Path) -> None:
        if type_of(block) in _TEXT_TYPES and isinstance(block.get("text"), str):
            self.parts.append(EntryPart(PartKind.TEXT, (*path, "text"), block["text"]))
        elif self.role in (Speaker.USER, Speaker.RESULT) and find_media(block):
            self.parts.append(EntryPart(PartKind.MEDIA, path, block))
        else:
            self.rest.append(block)

    def location(self, part: EntryPart | None = None) -> CutLocation:
        """Where a part stands, or without one, the whole entry."""
        call_id = (part and part.call_id) or next(iter(self.answers), UNSET)
        if part is None:
            at = self.blocks[0] if self.blocks else UNSET
            return CutLocation(self.message, self.label, tool_call_id=call_id, part_index=at)
        indexes = [step for step in part.path if isinstance(step, int)]
        first, second, *_ = *indexes, UNSET, UNSET
        if part.path[:1] == ("tool_calls",):
            return CutLocation(self.message, self.label, "arguments", call_id, first)
        name = str(part.path[0]) if part.path else UNSET
        return CutLocation(
            self.message, self.label, name, call_id, part_index=first, inner_index=second
        )


def type_of(value: Any) -> str | None:
    return string(value.get("type")) if isinstance(value, dict) else None


def string(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def values_besides(value: dict[str, Any], *keys: str) -> Iterable[Any]:
    return (item for key, item in value.items() if key not in keys and key not in CACHE_MARKS)


# A client moves these on each turn. If they counted, the same history would be cut elsewhere.
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")

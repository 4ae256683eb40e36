"""Collecting the changes to a conversation, each with its record."""

from collections import defaultdict

from msgspec import UNSET, UnsetType

from majordomus.text import Cut, Shortened, locate, report

from ..conversation.history import only_thinks
from ..conversation.names import name_of_part, part_numbers
from ..formats.adapter import Adapter
from ..formats.editing import REMOVED, Edits, edited, value_at
from ..formats.entries import EntryPart, HistoryEntry, PartKind
from ..message_types import Message, ProjectionMeta
from .markers import CUT, replace_whole


class Changes:
    """Edits by the index of their message, and cuts by the index of their entry."""

    def __init__(
        self, adapter: Adapter, messages: list[Message], entries: list[HistoryEntry], named: bool
    ) -> None:
        self.adapter = adapter
        self.messages = messages
        self.entries = entries
        self.named = named
        self.edits: dict[int, Edits] = defaultdict(dict)
        self.cuts: dict[int, list[Cut]] = defaultdict(list)
        self._numbers = part_numbers(entries)

    def name(self, index: int, part: int) -> str | None:
        """What the markers in an entry's part start their names with, if they have any."""
        if not self.named:
            return None
        return name_of_part(self.entries[index].message, self._numbers[index] + part)

    def replace(self, index: int, at: int, shortened: Shortened) -> None:
        entry = self.entries[index]
        part, (text, cuts) = entry.parts[at], shortened
        new = self.adapter.replacement(self.messages[entry.message], part, text)
        self.edits[entry.message][part.path] = new
        self.cuts[index] += locate(cuts, entry.location(part))

    def remove_bound_thinking(self, index: int) -> bool:
        """Whether the entry had any. A message that holds nothing else keeps a marker."""
        entry = self.entries[index]
        bound = [at for at, part in enumerate(entry.parts) if part.kind is PartKind.BOUND]
        for at in bound:
            words = CUT if at == 0 and only_thinks(entry) else None
            self.replace(index, at, replace_whole(entry.parts[at], words))
        return bool(bound)

    def remove_sealed(self, index: int, at: int) -> None:
        entry = self.entries[index]
        self.replace(index, at, replace_whole(entry.parts[at], None))
        for message, path in self.adapter.dependents(self.messages, entry):
            part = EntryPart(PartKind.SEALED, path, value_at(self.messages[message], path))
            # Where reasoning is an item of its own, each entry is one message.
            location = self.entries[message].location(part)
            self.edits[message][path] = REMOVED
            self.cuts[message] += locate(replace_whole(part, None)[1], location)

    def remaining(self) -> dict[int, Message]:
        """The messages as they now are, by their index in the input."""
        changed = (edited(m, self.edits.get(at, {})) for at, m in enumerate(self.messages))
        return {at: message for at, message in enumerate(changed) if message is not REMOVED}

    def ordered_cuts(self) -> list[Cut]:
        return [cut for index in sorted(self.cuts) for cut in self.cuts[index]]


def records(cuts: list[Cut], opt_in: str | None) -> ProjectionMeta | UnsetType:
    return ProjectionMeta(report(cuts)) if opt_in else UNSET

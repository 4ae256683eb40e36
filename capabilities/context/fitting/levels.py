"""How small a step can get, and what it then costs."""

import enum
from collections.abc import Container, Iterator

from ..conversation.history import History, Piece
from ..formats.entries import PartKind, Speaker

# An old result keeps this many tokens, or less where the budget is small.
_OLD_RESULT_TOKENS = 400
_OLD_RESULTS_IN_BUDGET = 10
_LEAST_OLD_RESULT_TOKENS = 100
# A marker and a sentence or two.
_BRIEF_TOKENS = 48
# Enough for the arguments' keys and their short values, such as a path.
_BARE_ARGUMENT_TOKENS = 80

Caps = dict[Piece, int]


class Level(enum.IntEnum):
    """Each level gives up more than the one before. No level cuts a user's words."""

    WHOLE = enum.auto()
    # Results are short. Media and repeated results are markers.
    TRIMMED = enum.auto()
    # Every text is a few words.
    BRIEF = enum.auto()
    # Every text is a marker.
    MARKED = enum.auto()
    # Long arguments and sealed reasoning give way too.
    BARE = enum.auto()


class Sizer:
    """The steps' sizes as they are once `newest` has arrived. `whole` entries are paid for."""

    def __init__(self, history: History, budget: int, newest: int, whole: Container[int]) -> None:
        self.history = history
        self.whole = whole
        self._end = history.steps[newest].stop
        share = max(_LEAST_OLD_RESULT_TOKENS, budget // _OLD_RESULTS_IN_BUDGET)
        self.floor = min(_OLD_RESULT_TOKENS, share)

    def entries(self, step: int) -> Iterator[int]:
        for index in self.history.steps[step]:
            if index not in self.whole and self.history.role(index) is not Speaker.SYSTEM:
                yield index

    def pieces(self, step: int) -> list[Piece]:
        return [piece for index in self.entries(step) for piece in self.history.pieces[index]]

    def cost(self, step: int, level: Level) -> int:
        tokens = 0
        for index in self.entries(step):
            tokens += self.history.tokens[index]
            for piece in self.history.pieces[index]:
                tokens -= piece.tokens - self.cap(piece, level)
        return tokens

    def caps(self, step: int, level: Level) -> Caps:
        caps = {piece: self.cap(piece, level) for piece in self.pieces(step)}
        return {piece: cap for piece, cap in caps.items() if cap < piece.tokens}

    def cap(self, piece: Piece, level: Level) -> int:
        """The most tokens that the piece has at this level."""
        marker = self.history.marker_tokens
        if level is Level.WHOLE:
            return piece.tokens
        if piece.kind is PartKind.MEDIA or self.is_repeated(piece):
            return marker
        if piece.kind in (PartKind.ARGUMENTS, PartKind.SEALED):
            # A model could copy a marker from its arguments into a file, so they give way last.
            least = _BARE_ARGUMENT_TOKENS if piece.kind is PartKind.ARGUMENTS else 0
            return min(piece.tokens, least) if level is Level.BARE else piece.tokens
        if level is Level.TRIMMED:
            is_said = piece.kind is PartKind.TEXT and not self.is_result(piece)
            return piece.tokens if is_said else min(piece.tokens, self.floor)
        if level is Level.BRIEF and piece.kind is PartKind.TEXT:
            return min(piece.tokens, _BRIEF_TOKENS)
        return marker

    def is_result(self, piece: Piece) -> bool:
        return self.history.role(piece.entry) is Speaker.RESULT

    def is_repeated(self, piece: Piece) -> bool:
        return self.history.repeated_by.get(piece, self._end) < self._end

"""Shrinking the newest step, which the model has not seen yet."""

from ..conversation.history import Piece
from ..formats.entries import PartKind
from .levels import Caps, Level, Sizer

# A marker and a few words. A text gets less only to save the step.
_FEW_TOKENS = 32


def shrink_newest(sizer: Sizer, step: int, aim: int, room: int, *, hard: bool) -> Caps | None:
    """Caps that bring the step near `aim`, and within `room`. None: there are no such caps.

    Unless `hard`, each text keeps a few words, and media and arguments stay.
    """
    history, pieces = sizer.history, sizer.pieces(step)
    recalled = [piece for piece in pieces if piece.entry in history.recalled]
    others = [piece for piece in pieces if piece.entry not in history.recalled]

    def of_kind(kind: PartKind) -> list[Piece]:
        return [piece for piece in others if piece.kind is kind]

    results = of_kind(PartKind.REASONING) + list(filter(sizer.is_result, of_kind(PartKind.TEXT)))
    texts = of_kind(PartKind.REASONING) + of_kind(PartKind.TEXT)
    # Each try names what goes to its least at once, and what shares the room that is left.
    tries: list[tuple[list[Piece], list[Piece], int]] = [
        ([], results, _FEW_TOKENS),
        ([], texts, _FEW_TOKENS),
    ]
    if hard:
        marker = history.marker_tokens
        gone = of_kind(PartKind.MEDIA) + of_kind(PartKind.SEALED)
        tries += [([], texts, marker), (gone, texts, marker)]
        gone = gone + of_kind(PartKind.ARGUMENTS)
        tries += [(gone, texts, marker), (gone, texts + recalled, marker)]
    for gone, shared, least in tries:
        caps = {piece: sizer.cap(piece, Level.BARE) for piece in gone}
        saved = sum(piece.tokens - cap for piece, cap in caps.items())
        rest = sizer.cost(step, Level.WHOLE) - saved - sum(piece.tokens for piece in shared)
        if rest + sum(min(piece.tokens, least) for piece in shared) <= room:
            wanted = max(aim, min(room, rest + sizer.floor * len(shared)))
            caps |= _share_out(shared, wanted - rest)
            return {piece: cap for piece, cap in caps.items() if cap < piece.tokens}
    return None


def least_of_newest(sizer: Sizer, step: int, room: int) -> int | None:
    """What the step needs before anything else gets room. None: it cannot fit at all."""
    bare = sizer.cost(step, Level.BARE)
    recalled = (piece for piece in sizer.pieces(step) if piece.entry in sizer.history.recalled)
    with_recalled = bare + sum(piece.tokens - sizer.cap(piece, Level.BARE) for piece in recalled)
    return next((tokens for tokens in (with_recalled, bare) if tokens <= room), None)


def _share_out(pieces: list[Piece], tokens: int) -> Caps:
    """Equal shares of `tokens`. A small text stays whole, and leaves the rest to the others."""
    caps = {}
    for done, piece in enumerate(sorted(pieces, key=lambda piece: piece.tokens)):
        caps[piece] = min(piece.tokens, tokens // (len(pieces) - done))
        tokens -= caps[piece]
    return caps

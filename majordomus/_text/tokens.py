"""Exact `o200k_base` token counts, offline.

tiktoken does the counting. This file gives it the packaged rank table, and steers it around the
one input that it cannot take: a very long run of blanks.
"""

import re
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    import tiktoken

TOKENIZER = "o200k_base"

_RANKS = Path(__file__).parent / "data" / "o200k_base.tiktoken.gz"
_RANKS_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"

# Never allowed in a text. With none at all, the engine would look for one at every position.
_SPECIAL_TOKENS = {"<|endoftext|>": 199999}
_TOKEN_BYTES = 4

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_PLAIN_PIECES = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+{_CONTRACTION}",
    rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*{_CONTRACTION}",
    r"\p{N}{1,3}",
    r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
    r"\s*[\r\n]+",
    r"\s+\z",
)
# The same pieces as tiktoken's pattern gives, faster: in one group, the alternatives that need no
# look-ahead run as one automaton.
_PATTERN = rf"(?:{'|'.join(_PLAIN_PIECES)})|\s+(?=\s)|\s"

# Unicode's White_Space without CR and LF. Python's `\s` is a different set.
_BLANK = "[\t\x0b\x0c \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
# tiktoken's regex engine overflows its stack, and panics, near a million blanks in a row.
_LONG_RUN = 100_000

_lock = threading.Lock()
_loaded: "tiktoken.Encoding | None" = None


def count_tokens(text: str) -> int:
    """Count `text` as plain text: `<|endoftext|>` is not special, a lone surrogate is U+FFFD."""
    if len(text) < _LONG_RUN:
        return _count(text)
    total = start = 0
    for run_start, run_end in _long_blank_pieces(text):
        total += _count(text[start:run_start])
        total += len(_encoding()._encode_single_piece(text[run_start:run_end]))
        start = run_end
    return total + _count(text[start:])


def _encoding() -> "tiktoken.Encoding":
    """The tokenizer, loaded on first use."""
    global _loaded
    if _loaded is None:
        with _lock:
            if _loaded is None:
                _loaded = _load()
    return _loaded


def read_ranks() -> dict[bytes, int]:
    """The packaged rank table, checked against the hash that tiktoken pins."""
    import gzip
    import hashlib

    table = gzip.decompress(_RANKS.read_bytes())
    if hashlib.sha256(table).hexdigest() != _RANKS_SHA256:
        raise RuntimeError(f"{_RANKS} is damaged; install majordomus again")
    # Each line is "<token in base64> <rank>". As JSON, msgspec reads them all in one call.
    members = table.rstrip().replace(b" ", b'":').replace(b"\n", b',"')
    return msgspec.json.decode(b'{"%b}' % members, type=dict[bytes, int])


def _load() -> "tiktoken.Encoding":
    import tiktoken

    ranks = read_ranks()
    loaded = tiktoken.Encoding(
        TOKENIZER, pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens=_SPECIAL_TOKENS
    )
    # The engine has its own copy, and this one would hold 25 MB for nothing.
    ranks.clear()
    # Freeing the engine takes a tenth of a second. In a cycle, the command line's exit skips that.
    vars(loaded)["itself"] = loaded
    return loaded


def _count(text: str) -> int:
    if not text:
        return 0
    try:
        # A list of the tokens would be built holding the GIL; a buffer of them is not.
        tokens = _encoding()._core_bpe.encode_to_tiktoken_buffer(text, set())
    except UnicodeEncodeError:
        return len(_encoding().encode_ordinary(text))
    return memoryview(tokens).nbytes // _TOKEN_BYTES


def _long_blank_pieces(text: str) -> list[tuple[int, int]]:
    """The spans of very long runs of blanks that the tokenizer's pattern takes as one piece."""
    blanks = re.compile(f"{_BLANK}+")
    pieces = []
    end = 0
    # A long run covers one of these probes, so the text between them need not be looked at.
    for probe in range(0, len(text), _LONG_RUN // 2):
        run = blanks.match(text, probe) if probe >= end else None
        if run is None or run.end() - probe < _LONG_RUN // 2:
            continue
        before = blanks.match(text[max(probe - _LONG_RUN // 2, 0) : probe][::-1])
        start, end = probe - (before.end() if before else 0), run.end()
        if end == len(text):
            pieces.append((start, end))
        elif text[end] not in "\r\n":
            # The last blank goes with what follows. Before a line break there is no look-ahead.
            pieces.append((start, end - 1))
    return pieces

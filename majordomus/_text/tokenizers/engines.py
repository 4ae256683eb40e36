"""The two engines: splintr counts, and tiktoken is the independent check of `o200k_base`."""

import codecs
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from .windows import Encode

if TYPE_CHECKING:
    import splintr

_RANKS = Path(__file__).parent.parent / "data" / "o200k_base.tiktoken.gz"
_RANKS_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"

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

# Their makers' tokenizers first bring a text into Unicode's composed form, and splintr does not.
_COMPOSING = {"qwen3"}

_RARE_WORD = "xqzjkwpfjx"
# A shorter text is counted in less time than it takes to hand the GIL over and get it back.
_WORTH_FREEING_THE_GIL = 1000


def load_bundled(name: str) -> Encode:
    import splintr

    encode = _as_plain_text(splintr.Tokenizer.from_pretrained(name))
    if name in _COMPOSING:
        return lambda text: encode(unicodedata.normalize("NFC", text))
    return encode


def load_json(content: bytes) -> Encode:
    """From the content of a `tokenizer.json`. Raises `ValueError` if it is none."""
    import splintr

    return _as_plain_text(splintr.from_json_bytes(content.removeprefix(codecs.BOM_UTF8)))


def load_reference() -> Encode:
    import tiktoken

    ranks = read_ranks()
    return tiktoken.Encoding(
        "o200k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={}
    ).encode_ordinary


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


def _as_plain_text(engine: "splintr.AnyTokenizer") -> Encode:
    """The batch call frees the GIL and builds no list, but takes `<|endoftext|>` as special."""
    specials = "|".join(map(re.escape, engine.special_tokens()))
    spells_a_special = re.compile(specials).search

    # At its first rare word, the engine builds a table. A short text would hold the GIL for that.
    engine.encode_batch_flat([_RARE_WORD])

    def encode(text: str) -> Sequence[int]:
        if len(text) < _WORTH_FREEING_THE_GIL or spells_a_special(text):
            return engine.encode_ordinary(text)
        return memoryview(engine.encode_batch_flat([text])[0]).cast("I")

    return encode

from functools import cache

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken_ext import openai_public

from majordomus._text.tokenizers import engines
from majordomus.text import count_tokens

# Characters at which the tokenizer's pattern takes another turn.
TRICKY = st.lists(
    st.sampled_from(
        [*"aZ09 \t\r\n/`'#.é\u0301中ǅ²😀\x0b\x1c\x85\xa0\u2028\u3000", "'s", "'LL", "  ", "```"]
    )
    | st.characters(codec="utf-8"),
    max_size=40,
).map("".join)


@cache
def _plain_encoding():
    """tiktoken's own definition of the encoding, with the packaged table for its download."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: engines.read_ranks())
        return tiktoken.Encoding(**openai_public.o200k_base())


def plain_count(text):
    return len(_plain_encoding().encode_ordinary(text))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("", 0), ("fn main() {}\n", 4), ("<|endoftext|>", 7), ("\ud800", 1), ("a\udcffb", 3)],
)
def test_text_is_counted_as_plain_text(text, tokens):
    assert count_tokens(text) == tokens


def test_the_packaged_table_is_the_one_that_tiktoken_pins(monkeypatch):
    pinned = []
    monkeypatch.setattr(
        openai_public, "load_tiktoken_bpe", lambda _, expected_hash: pinned.append(expected_hash)
    )
    openai_public.o200k_base()
    assert pinned == [engines._RANKS_SHA256]


def test_a_damaged_table_is_refused(monkeypatch):
    monkeypatch.setattr(engines, "_RANKS_SHA256", "0" * 64)
    with pytest.raises(RuntimeError, match="damaged"):
        engines.read_ranks()


@settings(max_examples=200)
@given(TRICKY)
def test_counts_equal_those_of_plain_tiktoken(text):
    assert count_tokens(text) == plain_count(text)


def test_a_run_of_blanks_that_makes_tiktoken_panic_is_counted():
    assert count_tokens(" " * 1_200_000) == 9375

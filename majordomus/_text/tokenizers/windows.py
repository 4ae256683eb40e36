"""Counting a long text a window at a time.

An engine takes up to 80 bytes of memory for each byte of one long word, and cannot be interrupted.
Windows bound both, and leave the count as it is.
"""

import re
from collections.abc import Callable, Sequence

from ..._call.current import check_current_call

Encode = Callable[[str], Sequence[int]]

# In characters. A window is under 32 KiB, at which splintr would start a pool of threads that a
# forked process waits for in vain. All are multiples of the usual lengths of tokens in a run, so
# that windows stay in step with it.
_ASCII_WINDOW = 85 * 384
_OTHER_WINDOW = 21 * 384
_OVERLAP = 3 * 384

# No piece of o200k_base spans a line break that a visible character other than `/` follows.
_UP_TO_LAST_SEAM = re.compile(r"(?s:.*)\n(?=[!-.0-~])")


def count_in_windows(encode: Encode, text: str, *, has_seams: bool) -> int:
    """The length of `encode(text)`. Windows meet at a seam, or else they overlap."""
    size = _ASCII_WINDOW if text.isascii() else _OTHER_WINDOW
    total = start = 0
    check_current_call()
    while (end := start + size) < len(text):
        if has_seams and (seam := _UP_TO_LAST_SEAM.match(text, start, end)):
            total += len(encode(seam[0]))
            start = seam.end()
        else:
            tokens = encode(text[start:end])
            shared, shared_tokens = _overlap(encode, text[end - _OVERLAP : end], tokens)
            total += len(tokens) - shared_tokens
            start = end - shared
        check_current_call()
    return total + len(encode(text[start:]))


def _overlap(encode: Encode, ending: str, window: Sequence[int]) -> tuple[int, int]:
    """The characters and the tokens of an end of the window that the next one can start with.

    Encoded alone, that end must fall into step with the window. Whatever its first tokens then get
    wrong, the next window gets wrong too, and so with its last tokens and this window: both errors
    cancel. Text falls into step within a word. A run like `AAAA` does only from the right letter.
    """
    for skipped in range(len(ending) // 4):
        tokens = encode(ending[skipped:])
        later = list(tokens[len(tokens) // 3 :])
        if later == list(window[len(window) - len(later) :]):
            break
    return len(ending) - skipped, len(tokens)

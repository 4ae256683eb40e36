"""Lines that differ only in their digits have one shape, and the first stands for them all."""

_DIGITS = b"0123456789"
_NO_DIGITS = str.maketrans("", "", _DIGITS.decode())


def without_digits(text: str) -> str:
    return text.translate(_NO_DIGITS)


def first_of_each_shape(lines: bytes) -> list[int]:
    """The indexes of those lines, in order. No step runs Python code for each line."""
    shapes = lines.translate(None, _DIGITS).split(b"\n")
    return sorted(dict(zip(reversed(shapes), reversed(range(len(shapes))), strict=True)).values())

"""Whether two transports gave the same answer."""

from typing import Any

from majordomus.extend import Mark, Shape

from ..reports import Outcome

Place = tuple[str | int, ...]


def first_difference(shape: Shape, one: Outcome, other: Outcome) -> Place | None:
    """The place in the output where they part; an empty one for the whole; None if they agree."""
    if one.error or other.error:
        return None if one.error == other.error else ()
    return _differ(shape, one.result, other.result)


def _differ(shape: Shape, one: Any, other: Any) -> Place | None:
    if Mark.VARIES in shape.marks:
        return None
    if isinstance(one, dict) and isinstance(other, dict):
        shapes = dict(shape.children({**other, **one}))
        for key, child in shapes.items():
            if Mark.VARIES not in child.marks and (key in one) != (key in other):
                return (key,)
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        shapes = dict(shape.children(one))
    else:
        # To Python, though not to JSON, True is 1.
        same = one == other and isinstance(one, bool) == isinstance(other, bool)
        return None if same else ()
    left: Any = one
    right: Any = other
    for key, child in shapes.items():
        if (
            Mark.VARIES not in child.marks
            and (rest := _differ(child, left[key], right[key])) is not None
        ):
            return key, *rest
    return None

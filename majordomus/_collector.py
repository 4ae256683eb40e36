"""The one place that tunes Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python's 700 would have a call that builds long lists go through them over and over.
_YOUNG_OBJECTS = 20_000


@contextmanager
def long_lived() -> Iterator[None]:
    """For a process of our own, around imports and loading, which make many objects and no
    garbage. The collector rests meanwhile, and never looks at those objects, not even at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.enable()

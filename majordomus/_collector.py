"""The one place that tunes Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_lived() -> Iterator[None]:
    """For a process of our own, around imports and loading, which make many objects and no
    garbage. The collector rests meanwhile, and never looks at those objects, not even at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

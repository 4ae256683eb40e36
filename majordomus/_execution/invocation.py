"""What a transport hands to the executor, and what it gets back."""

from typing import Any

import msgspec

from .._call import LOCAL_USER, Caller, ProgressListener


class Invocation(msgspec.Struct):
    """`input` is a JSON value, or a function that decodes one once the caller is admitted.

    `budget` is in tokens, 0 for none. A budget that nobody asked for is `lenient`: what cannot
    be cut then goes through.
    """

    capability_id: str
    input: Any
    transport: str
    caller: Caller = LOCAL_USER
    progress: ProgressListener | None = None
    budget: int = 0
    lenient: bool = False


class Reply(msgspec.Struct):
    """The typed result, and the same as JSON. After a cut, `meta` is what goes under
    `_meta.budget`, `notice` tells a reader what was cut and how to get the rest, and
    `uncut` is the typed result as it was."""

    value: Any
    body: bytes
    meta: dict[str, Any] | None = None
    notice: str = ""
    uncut: Any = None

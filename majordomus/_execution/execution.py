"""One call on its way through the steps."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import msgspec

from .._call.context import CallContext
from .._call.deadline import Deadline
from .._call.invocation import Invocation, Reply
from .._declaration.capability import Capability
from .drivers import Driver
from .entry import Entry
from .runtime import Runtime


class Execution(msgspec.Struct):
    """`input` is the caller's JSON and `request` the typed input, once it has been checked.

    A stream's items go to the `sink`; without one, they are gathered into its reply.
    """

    runtime: Runtime
    capability: Capability[Any, Any]
    entry: Entry
    invocation: Invocation
    call: CallContext
    driver: Driver
    sink: Callable[[Reply, Driver, Deadline], Awaitable[None]] | None = None
    input: Any = None
    request: Any = None


Proceed = Callable[[Execution], Coroutine[Any, Any, Reply]]
# A step does its part, and has `proceed` do the rest.
Step = Callable[[Proceed, Execution], Coroutine[Any, Any, Reply]]

"""One call on its way through the steps."""

from collections.abc import Callable, Coroutine
from typing import Any

import msgspec

from .._call.context import CallContext
from .._call.invocation import Invocation, Reply
from .._declaration.capability import Capability
from .drivers import Driver
from .entry import Entry
from .runtime import Runtime


class Execution(msgspec.Struct):
    """`request` is the typed input, once it has been checked."""

    runtime: Runtime
    capability: Capability[Any, Any]
    entry: Entry
    invocation: Invocation
    call: CallContext
    driver: Driver
    request: Any = None


Proceed = Callable[[Execution], Coroutine[Any, Any, Reply]]
# A step does its part, and has `proceed` do the rest.
Step = Callable[[Proceed, Execution], Coroutine[Any, Any, Reply]]

"""The call that the running code works for, for code that is handed no `CallContext`."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .context import CallContext

CURRENT_CALL: ContextVar[CallContext | None] = ContextVar("call", default=None)


def check_current_call() -> None:
    """Raise `Unavailable` if the call must stop. A task that outlives its answer may go on."""
    call = CURRENT_CALL.get()
    if call is not None and not call._answered:
        call.check_cancelled()

"""What a handler knows about its call."""

from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import msgspec

from ._errors import Forbidden, Unavailable

if TYPE_CHECKING:
    from ._declaration import Capability
    from ._registry import Registry

ProgressListener = Callable[[float, float | None, str | None], None]

ROOT_REPO = "default"

# A cut result names the call that gets the rest, so every caller needs it. A handle answers
# only the caller that it was made for.
_OPEN_MODULE = "results"


class Caller(msgspec.Struct, frozen=True):
    """Who calls, and with what rights. A right that is None has no bounds."""

    name: str
    local: bool = False
    capabilities: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    repos: tuple[str, ...] | None = None

    def may_use(self, capability: "Capability[Any, Any]") -> bool:
        """Whether one of the caller's id patterns, or one of its tags, admits the capability."""
        if self.capabilities is None and self.tags is None:
            return True
        from fnmatch import fnmatchcase

        return (
            capability.module.id == _OPEN_MODULE
            or any(fnmatchcase(capability.id, pattern) for pattern in self.capabilities or ())
            or any(tag in capability.tags for tag in self.tags or ())
        )

    def may_use_repo(self, name: str) -> bool:
        return self.repos is None or name in self.repos

    def require_repo(self, name: str) -> None:
        """Raise `Forbidden` unless the caller may use this repository."""
        if not self.may_use_repo(name):
            raise Forbidden(
                f"the token {self.name!r} may not use the repository {name!r}",
                field="repo",
                remedy=f"it may use: {', '.join(self.repos or ()) or 'none'}",
            )


LOCAL_USER = Caller("local", local=True)
ANONYMOUS = Caller("anonymous")


class CallContext:
    """A handler's optional argument: the root, the settings, the shared state and the caller."""

    __slots__ = (
        "_budget",
        "_cancelled",
        "_deadline",
        "_listener",
        "_seconds",
        "caller",
        "registry",
        "settings",
        "state",
    )

    def __init__(
        self,
        registry: "Registry",
        settings: Any,
        caller: Caller,
        seconds: float,
        listener: ProgressListener | None,
        budget: int,
    ) -> None:
        self.registry = registry
        self.settings = settings
        self.caller = caller
        self.state: Any = None
        self._seconds = seconds
        self._deadline = monotonic() + seconds
        self._listener = listener
        self._cancelled = False
        self._budget = budget

    @property
    def root(self) -> Path:
        """The folder that the registry works on (`-C`)."""
        return self.registry.root

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Tell the caller how far the work is. Any thread may call it, as often as it likes."""
        if self._listener is not None:
            self._listener(done, total, message)

    def check_cancelled(self) -> None:
        """Raise `Unavailable` if the caller has left or the call's time is up."""
        if monotonic() >= self._deadline:
            raise timed_out(self._seconds)
        if self._cancelled:
            raise Unavailable("the call was cancelled")


def budget_of(call: CallContext) -> int:
    """The call's result budget in tokens, or 0 for none."""
    return call._budget


def timed_out(seconds: float) -> Unavailable:
    return Unavailable(
        f"the call took longer than its limit of {seconds:g} s",
        remedy="ask for less, or raise the setting limits.call_seconds",
    )

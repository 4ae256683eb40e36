"""What a handler knows about its call."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, cast, overload

from .._declaration.capability import Capability, In, Out
from .._declaration.signature import CallArgument
from .._types.json_values import to_json
from .caller import Caller
from .deadline import Deadline
from .invocation import DIRECT, Callee, Invocation, id_of

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from .._registry import Registry

    _Settings = TypeVar("_Settings", default=Any)
    _State = TypeVar("_State", default=Any)
else:
    from typing import TypeVar

    _Settings, _State = TypeVar("_Settings"), TypeVar("_State")


class CallContext(CallArgument, Generic[_Settings, _State]):
    """A handler's optional argument: the root, the settings, the shared state and the caller.

    `CallContext[Settings, State]` gives `settings` and `state` their types. `budget` is the
    result's budget in tokens, or 0 for none.
    """

    capability: Capability[Any, Any]
    state: _State = cast(Any, None)

    if not TYPE_CHECKING:
        # Python 3.11's type variables have no defaults, and it would demand both arguments.
        def __class_getitem__(cls, _):
            return cls

    def __init__(
        self,
        registry: Registry,
        settings: _Settings,
        caller: Caller,
        seconds: float,
        listener: Callable[[float, float | None, str | None], None] | None,
        budget: int,
        within: Deadline | None = None,
    ) -> None:
        self.registry = registry
        self.settings = settings
        self.caller = caller
        self.budget = budget
        self.transport = DIRECT
        self.trace: Mapping[str, str] = {}
        self._listener = listener
        self._deadline = Deadline(seconds, within)
        self._quiet = False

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
        self._deadline.check()

    @overload
    def call(self, capability: Capability[None, Out], /) -> Out: ...
    @overload
    def call(self, capability: Capability[In, Out], input: In, /) -> Out: ...
    @overload
    def call(self, capability: str, input: object = None, /) -> Any: ...
    def call(self, capability: Callee, input: object = None, /) -> Any:
        """Call another capability as the same caller, with this call's deadline and trace."""
        return self.registry.invoke(self._nested(capability, input)).value

    @overload
    async def acall(self, capability: Capability[None, Out], /) -> Out: ...
    @overload
    async def acall(self, capability: Capability[In, Out], input: In, /) -> Out: ...
    @overload
    async def acall(self, capability: str, input: object = None, /) -> Any: ...
    async def acall(self, capability: Callee, input: object = None, /) -> Any:
        """`call` for async code."""
        return (await self.registry.ainvoke(self._nested(capability, input))).value

    def _nested(self, capability: Callee, input: object) -> Invocation:
        what = id_of(capability), to_json(input), DIRECT, self.caller, self.trace
        return Invocation(*what, deadline=self._deadline, quiet=self._quiet)

"""A request on its way through the operator's capability.

The gateway knows the capability only by the names of its fields. It fills those that the input
has, and reads those that the output has.
"""

from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from majordomus import CapabilityError, Refused, Registry
from majordomus.extend import Invocation

from ..web.endpoint import trace_of
from .apis import CHAT, Api
from .choosing import chosen_capability, fixed_input
from .objects import encode, member_at, positive
from .requests import ApiRequest
from .windows import Window

# Where a window came from. The first two are the capability's words.
CATALOGUE, FALLBACK, CONFIGURED, UPSTREAM = "catalogue", "fallback", "configured", "upstream"


class Fit(NamedTuple):
    """`messages` is None if they stay as they came. With a `refusal` they cannot fit: then
    `tokens_after` is the least that they can take, and `window` what that was compared with."""

    messages: Raw | None
    tokens_before: int | None
    tokens_after: int | None
    window: int | None
    source: str | None
    meta: dict[str, Any]
    refusal: Refused | None = None

    @property
    def is_cut_on_a_guess(self) -> bool:
        return self.messages is not None and self.source == FALLBACK


class _Meta(msgspec.Struct):
    projection: Raw = Raw()


class _Result(msgspec.Struct):
    messages: Raw
    meta: _Meta | None = msgspec.field(name="_meta", default=None)
    fallback: Any = None
    tokens_before: Any = None
    tokens_after: Any = None
    threshold: Any = None


class Fitter:
    """Raises `RegistryError` if the settings name no capability that can do this."""

    def __init__(self, registry: Registry) -> None:
        settings, limits = (registry.runtime.settings[name] for name in ("gateway", "limits"))
        self._registry = registry
        self.capability = chosen_capability(registry, settings.capability)
        self._fields = self.capability.input_shape.fields
        self._fixed = fixed_input(self.capability, settings, limits.json_depth)
        if self._admits("refuse_above", "window"):
            self._fixed.setdefault("refuse_above", "window")
        self.takes_window = self._admits("context_tokens", 1024)

    def speaks(self, api: Api) -> bool:
        return api is CHAT or ("format" not in self._fixed and self._admits("format", api.format))

    async def fit(self, request: ApiRequest, window: Window | None) -> Fit:
        input = self._input(request, window)
        before = encode(input["messages"])
        caller, trace = request.incoming.user, trace_of(request.incoming.headers)
        invocation = Invocation(self.capability.id, input, "gateway", caller, trace=trace)
        try:
            reply = await self._registry.ainvoke(invocation)
        except Refused as refusal:
            needed = positive(member_at(refusal.data, "required_tokens"))
            limit = member_at(refusal.data, "limit_tokens")
            if needed is None or type(limit) is not int:
                raise
            source = _source(member_at(refusal.data, "context_source"), window)
            return Fit(None, None, needed, limit, source, {}, refusal)
        result = msgspec.json.decode(reply.body, type=_Result)
        offered = {"projection": result.meta and result.meta.projection}
        offered["fallback"] = result.fallback
        return Fit(
            messages=None if bytes(result.messages) == before else result.messages,
            tokens_before=positive(result.tokens_before),
            tokens_after=positive(result.tokens_after),
            window=positive(member_at(result.threshold, "context_tokens")),
            source=_source(member_at(result.threshold, "sources", "context_tokens"), window),
            meta={name: value for name, value in offered.items() if value},
        )

    def _input(self, request: ApiRequest, window: Window | None) -> dict[str, Any]:
        given = request.input()
        # A capability that knows only chat may mean something else by `format`.
        if request.api is not CHAT or (
            "format" in self._fields and self._fields["format"].required
        ):
            given["format"] = request.api.format
        learnt = {}
        if window is not None:
            learnt["context_tokens"] = window.room(request.output_limit)
            if window.counts_output:  # it is reserved already
                learnt["max_output_tokens"] = 0
        merged = given | self._fixed | learnt
        return {name: value for name, value in merged.items() if name in self._fields}

    def _admits(self, name: str, value: object) -> bool:
        if name not in self._fields:
            return False
        try:
            self.capability.input.check_field(name, value)
        except CapabilityError:
            return False
        return True


def _source(said: object, learnt: Window | None) -> str | None:
    if learnt is not None:
        return UPSTREAM
    return None if said is None else str(said) if said in (CATALOGUE, FALLBACK) else CONFIGURED

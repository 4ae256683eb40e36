"""Who a token is, what it may use, and how often."""

import math
from typing import Any

from msgspec import UNSET

from .._call.caller import ANONYMOUS, Caller
from .._config.sections import Auth, Limits
from .._declaration.capability import Capability
from .._errors import Forbidden, RateLimited, Unauthenticated
from .._stores.interfaces import Store

_WINDOW_SECONDS = 60
_MASTER = Caller("auth.token")


def token_digest(token: str) -> str:
    """A plain hash is enough: a token that we make has 256 random bits."""
    from hashlib import sha256

    return sha256(token.encode(errors="replace")).hexdigest()


class Access:
    def __init__(self, auth: Auth, limits: Limits) -> None:
        self._callers: dict[str, Caller] = {}
        self._rates: dict[str, int] = {}
        for token in auth.tokens or ():
            given = token.capabilities, token.tags, token.repos
            rights = [None if right is UNSET else right for right in given]
            self._callers[token.sha256.lower()] = Caller(token.name, token.local, *rights)
            if token.calls_per_minute or not token.local:
                self._rates[token.name] = token.calls_per_minute or limits.calls_per_minute
        if auth.token is not None:
            self._callers[token_digest(auth.token.strip())] = _MASTER
            self._rates[_MASTER.name] = limits.calls_per_minute
        self.requires_token = auth.token is not None or auth.tokens is not UNSET

    def identify(self, token: str | None) -> Caller:
        if not self.requires_token:
            return ANONYMOUS
        if token and (caller := self._callers.get(token_digest(token))):
            return caller
        raise Unauthenticated(
            "the token is not valid" if token else "this service needs a token",
            remedy="send `Authorization: Bearer TOKEN`, with a token from the service's operator",
        )

    def is_limited(self, caller: Caller) -> bool:
        return caller.name in self._rates

    def spend(self, caller: Caller, store: Store) -> None:
        most = self._rates[caller.name]
        calls, seconds_left = store.count(f"rate:{caller.name}", _WINDOW_SECONDS)
        if calls > most:
            wait = max(1, math.ceil(seconds_left))
            raise RateLimited(
                f"the token {caller.name!r} is past its limit of {most:,} calls a minute",
                remedy=f"try again in {wait} s",
                data={"retry_after": wait},
            )


def authorise(caller: Caller, capability: Capability[Any, Any]) -> None:
    if not caller.may_use(capability):
        raise Forbidden(
            f"the token {caller.name!r} may not use {capability.id}",
            remedy="ask the operator to add it to the token's `capabilities` or `tags`",
        )

"""Refusals that MCP wants as an HTTP status, so that a client signs in, or asks for more scopes."""

from typing import Any

import msgspec

from majordomus import Capability, Forbidden, Registry, Unauthenticated

from ..web.endpoint import WebRequest, read_json

_CALLING = ("tools/call", "resources/read", "prompts/get")


class _Target(msgspec.Struct):
    name: Any = None
    uri: Any = None


class _Calling(msgspec.Struct):
    method: str = ""
    params: _Target | None = None


_decode = msgspec.json.Decoder(_Calling).decode


class Admission:
    """The pipeline refuses the same calls, but its error would go out inside a 200."""

    def __init__(self, registry: Registry) -> None:
        self._guest = registry.runtime.guest
        self._named: dict[str, Capability[Any, Any]] = {
            name: capability
            for capability in registry.capabilities.values()
            if (exposure := registry.exposures(capability).get("mcp"))
            for name in exposure.claims or (exposure.address,)
        }
        self.admits_guests = any(each.public for each in self._named.values())
        self._has_scopes = any(each.scopes for each in self._named.values())

    async def read(self, request: WebRequest) -> None:
        await read_json(request)
        caller = request.user
        if not (self._has_scopes or caller is self._guest):
            return
        try:
            message = _decode(await request.body())
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return  # the SDK answers what is malformed
        if message.method not in _CALLING or message.params is None:
            return
        target = message.params.uri if message.method == "resources/read" else message.params.name
        if capability := self._named.get(str(target)):
            try:
                caller.require(capability)
            except Forbidden as refusal:
                if refusal.data:  # more scopes would help
                    raise
        elif caller is self._guest:  # or a guest could tell which names exist
            raise Unauthenticated("this call needs a token", remedy="sign in, and call again")

"""A chat request on its way through the operator's capability."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from majordomus import Capability, CapabilityError, InvalidInput, Registry, RegistryError
from majordomus.extend import Invocation, Kind, parse_json, parse_object, unknown
from majordomus.text import decode_text

from ..web import METADATA_HEADER
from ..web.endpoint import WebRequest, header, trace_of
from ..web.settings import GatewaySettings
from .objects import Members, decode_members, encode

_OPT_IN = "x_projection_metadata"
_STRUCTURED = "structured"
# What the capability is given of a request, where its input has a field of that name.
_FROM_REQUEST = ("messages", "model", "tools", "max_output_tokens", _OPT_IN)
_OUTPUT_LIMITS = ("max_completion_tokens", "max_tokens")


class Outgoing(NamedTuple):
    """`meta` is what the answer's `_meta` gains, if the caller opted in."""

    body: bytes
    wants_stream: bool
    meta: Raw | None


class _Meta(msgspec.Struct):
    projection: Raw = Raw()


class _Result(msgspec.Struct):
    messages: Raw
    meta: _Meta | None = msgspec.field(name="_meta", default=None)
    fallback: Any = None


class RequestRewriter:
    """Raises `RegistryError` if the settings name no capability that can do this."""

    def __init__(self, registry: Registry) -> None:
        settings, limits = (registry.runtime.settings[name] for name in ("gateway", "limits"))
        self._registry = registry
        self.capability = _chosen(registry, settings.capability)
        self._fixed = _fixed_input(self.capability, settings, limits.json_depth)

    async def rewrite(self, request: WebRequest) -> Outgoing:
        body, members = _read(await request.body())
        opted_in = _opted_in(request, members)
        given = _input_of(members) | ({_OPT_IN: _STRUCTURED} if opted_in else {})
        before = encode(given["messages"])
        fields = self.capability.input_shape.fields
        input = {name: value for name, value in given.items() if name in fields} | self._fixed
        trace = trace_of(request.headers)
        invocation = Invocation(self.capability.id, input, "gateway", request.user, trace=trace)
        result = msgspec.json.decode((await self._registry.ainvoke(invocation)).body, type=_Result)

        changed = bytes(result.messages) != before
        if changed:
            members["messages"] = result.messages
        if members.pop(_OPT_IN, None) is not None or changed:
            body = encode(members)
        meta = _meta_of(result) if opted_in else None
        return Outgoing(body, _member(members, "stream") is True, meta)


def _meta_of(result: _Result) -> Raw | None:
    offered = {"projection": result.meta and result.meta.projection, "fallback": result.fallback}
    meta = {name: value for name, value in offered.items() if value}
    return Raw(encode(meta)) if meta else None


def _chosen(registry: Registry, name: str | None) -> Capability[Any, Any]:
    able = [each.id for each in registry.capabilities.values() if _takes_messages(each)]
    if name in able:
        return registry.capabilities[name]
    if name is not None and name not in registry.capabilities:
        raise RegistryError([f"gateway.capability: {unknown('capability', name, able)}"])
    cause = "it is not set" if name is None else f"{name} will not do"
    raise RegistryError(
        [
            f"gateway.capability: {cause}; name one that runs, and has the list `messages` in its "
            f"input and its output. Such capabilities here: {', '.join(able) or 'none'}"
        ]
    )


def _takes_messages(capability: Capability[Any, Any]) -> bool:
    shapes = capability.input_shape, capability.output_shape
    fields = [shape.fields.get("messages") for shape in shapes if shape.kind is Kind.RECORD]
    lists = [field for field in fields if field and field.shape.kind is Kind.LIST]
    return capability.runs and len(lists) == len(shapes)


def _fixed_input(
    capability: Capability[Any, Any], settings: GatewaySettings, depth: int
) -> dict[str, Any]:
    fields = capability.input_shape.fields
    if faults := list(_input_faults(capability, settings.input)):
        raise RegistryError(f"gateway.input: {fault}" for fault in faults)
    sample = {"messages": [{"role": "user", "content": "Hello"}], "model": "model"}
    fixed = dict(settings.input)
    try:
        for name, value in fixed.items():
            if isinstance(value, str):  # a flag and a variable say everything as text
                fixed[name] = fields[name].from_texts([str(value)])
        request = {name: value for name, value in sample.items() if name in fields} | fixed
        capability.input.check(request, depth)
    except CapabilityError as error:
        if not (error.field or "").startswith(tuple(sample.keys() - fixed.keys())):
            raise RegistryError([f"gateway.input, for {capability.id}: {error}"]) from None
    return fixed


def _input_faults(capability: Capability[Any, Any], fixed: dict[str, Any]) -> Iterator[str]:
    fields = capability.input_shape.fields
    for name in fixed:
        if name not in fields:
            yield unknown(f"field of {capability.id}", str(name), fields)
        elif name in ("messages", _OPT_IN):
            yield f"{name} comes from each request; remove it"
    for name, field in fields.items():
        if field.required and name not in fixed and name not in _FROM_REQUEST:
            yield f"{capability.id} needs {name}, which no request gives; set it here"


def _read(body: bytes) -> tuple[bytes, Members]:
    try:
        return body, decode_members(body)
    except (ValueError, RecursionError):
        parse_object(body)  # raises, with the cause, unless only the encoding was in the way
        body = decode_text(body).encode()
        return body, decode_members(body)


def _member(members: Members, name: str) -> Any:
    return parse_json(bytes(members[name]), field=name) if name in members else None


def _opted_in(request: WebRequest, members: Members) -> bool:
    asked = {
        METADATA_HEADER: header(request.headers, METADATA_HEADER),
        _OPT_IN: _member(members, _OPT_IN),
    }
    for name, value in asked.items():
        if value is not None and str(value).lower() != _STRUCTURED:
            raise InvalidInput(
                f"{name} has one value, {_STRUCTURED!r}", field=name, remedy="send that, or nothing"
            )
    return any(asked.values())


def _input_of(members: Members) -> dict[str, Any]:
    given = {name: _member(members, name) for name in ("messages", "model", "tools")}
    if given["messages"] is None:
        raise InvalidInput(
            "messages: it is missing", field="messages", remedy="send the conversation as a list"
        )
    # The older spelling of tools takes room too.
    if isinstance(functions := _member(members, "functions"), list) and not given["tools"]:
        given["tools"] = [{"type": "function", "function": each} for each in functions]
    # To some servers -1 is no limit. Whether another value is wrong is theirs to say.
    limits = (_member(members, name) for name in _OUTPUT_LIMITS)
    given["max_output_tokens"] = next((n for n in limits if type(n) is int and n > 0), None)
    return {name: value for name, value in given.items() if value is not None}

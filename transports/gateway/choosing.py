"""The capability that the settings name, and its fixed input. A fault is a `RegistryError`."""

from collections.abc import Iterator
from typing import Any

from majordomus import Capability, CapabilityError, Registry, RegistryError
from majordomus.extend import Kind, unknown

from ..web.settings import GatewaySettings
from .apis import CHAT
from .requests import OPT_IN

# What a required field can count on from a request.
_FROM_REQUEST = ("messages", "model", "tools", "max_output_tokens", "format", OPT_IN)


def chosen_capability(registry: Registry, name: str | None) -> Capability[Any, Any]:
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


def fixed_input(
    capability: Capability[Any, Any], settings: GatewaySettings, depth: int
) -> dict[str, Any]:
    fields = capability.input_shape.fields
    if faults := list(_input_faults(capability, settings.input)):
        raise RegistryError(f"gateway.input: {fault}" for fault in faults)
    hello = [{"role": "user", "content": "Hello"}]
    sample: dict[str, Any] = {"messages": hello, "model": "model"}
    if "format" in fields and fields["format"].required:
        sample["format"] = CHAT.format
    fixed = dict(settings.input)
    try:
        for name, value in fixed.items():
            if isinstance(value, str):  # a flag and a variable say everything as text
                fixed[name] = fields[name].from_texts([str(value)])
        request = {name: value for name, value in sample.items() if name in fields} | fixed
        capability.input.check(request, depth)
    except CapabilityError as error:
        if not (error.field or "").startswith(tuple({"messages", "model"} - fixed.keys())):
            raise RegistryError([f"gateway.input, for {capability.id}: {error}"]) from None
    return fixed


def _input_faults(capability: Capability[Any, Any], fixed: dict[str, Any]) -> Iterator[str]:
    fields = capability.input_shape.fields
    for name in fixed:
        if name not in fields:
            yield unknown(f"field of {capability.id}", str(name), fields)
        elif name in ("messages", OPT_IN):
            yield f"{name} comes from each request; remove it"
    for name, field in fields.items():
        if field.required and name not in fixed and name not in _FROM_REQUEST:
            yield f"{capability.id} needs {name}, which no request gives; set it here"

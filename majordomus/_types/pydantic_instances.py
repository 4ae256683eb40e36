"""A model's instance in a direct call's input. pydantic trusts it, though it may have been changed
since its check, or made by `model_construct` or `model_copy`."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pydantic

from .places import Path


def instance_flaws(value: Any, path: Path = (), above: tuple[int, ...] = ()) -> Iterator[Any]:
    """The place and the message of each field that breaks its type or a constraint."""
    if id(value) in above:
        return
    above = (*above, id(value))
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from instance_flaws(item, (*path, key), above)
    model: Any = type(value)
    for name, field in getattr(model, "__pydantic_fields__", {}).items():
        place = (*path, field.alias or name)
        if not hasattr(value, name):
            if not field.init_var:
                yield place, "field required"
            continue
        part, adapter = getattr(value, name), _adapter(model, name)
        # pydantic does not check a default either.
        if adapter and (field.is_required() or name in getattr(value, "model_fields_set", ())):
            try:
                adapter.validate_python((part,), strict=False)
            except pydantic.ValidationError as error:
                yield from (((*place, *inner[1:]), message) for inner, message in flaws_of(error))
        yield from instance_flaws(part, place, above)


def flaws_of(error: pydantic.ValidationError) -> list[tuple[Path, str]]:
    """Without the input, which may hold a credential."""
    found = error.errors(include_url=False, include_context=False, include_input=False)
    messages = [each["msg"].removeprefix("Value error, ") for each in found]
    return [
        (each["loc"], message[:1].lower() + message[1:])
        for each, message in zip(found, messages, strict=True)
    ]


@lru_cache(maxsize=4096)
def _adapter(model: Any, name: str) -> pydantic.TypeAdapter[Any] | None:
    """None for a field that a validator makes: its value need not pass a second time."""
    for each in model.__pydantic_decorators__.field_validators.values():
        if each.info.mode != "before" and {name, "*"} & set(each.info.fields):
            return None
    annotation = model.__pydantic_fields__[name].rebuild_annotation()
    config = getattr(model, "model_config", None) or getattr(model, "__pydantic_config__", None)
    # In a tuple, since an adapter of a model takes no configuration.
    adapter = pydantic.TypeAdapter[Any](tuple[annotation], config=config)  # type: ignore[valid-type]
    return None if _converts(adapter.core_schema) else adapter


def _converts(schema: Any) -> bool:
    if isinstance(schema, list | tuple):
        return any(map(_converts, schema))
    if not isinstance(schema, dict) or (kind := str(schema.get("type"))) == "model":
        return False
    return kind == "json" or kind.startswith("function-") or any(map(_converts, schema.values()))

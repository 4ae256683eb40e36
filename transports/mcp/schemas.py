"""A capability's schemas, in the form that MCP and its clients accept."""

from collections.abc import Collection
from typing import Any

from majordomus.extend import Codec, Kind, Mark, Shape

Schema = dict[str, Any]

# `structuredContent` is an object, so any other result stands under this key.
RESULT = "result"

_HOLDING_ONE = ("items", "additionalProperties", "propertyNames", "not", "contains")
_HOLDING_A_LIST = ("anyOf", "oneOf", "allOf", "prefixItems")
_HOLDING_A_MAP = ("properties", "$defs", "patternProperties")
_CUT = {"type": "object", "description": "After a cut, `budget` says how to get the rest."}


def is_wrapped(shape: Shape) -> bool:
    return Mark.FILE in shape.marks or any(
        each.kind not in (Kind.RECORD, Kind.MAP) for each in shape.members
    )


def input_schema(codec: Codec, hidden: Collection[str] = ()) -> Schema:
    schema: Schema = _portable(codec.schema(type_lists=False))
    for name in hidden:
        del schema["properties"][name]
        schema["required"] = [each for each in schema.get("required", ()) if each != name]
    return schema


def output_schema(codec: Codec) -> Schema:
    schema = _portable(codec.schema(type_lists=False))
    if is_wrapped(codec.shape):
        definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
        schema = {"properties": {RESULT: schema}, "required": [RESULT], **definitions}
    return _admitting_a_cut(schema) | {"type": "object"}


def _admitting_a_cut(schema: Schema) -> Schema:
    if "anyOf" in schema:
        return schema | {"anyOf": [*schema["anyOf"], {"required": ["_meta"]}]}
    properties = schema.get("properties", {})
    own = properties.get("_meta", schema.get("additionalProperties"))
    meta = {"anyOf": [own, _CUT]} if own else _CUT
    schema = schema | {"properties": properties | {"_meta": meta}}
    schema.pop("maxProperties", None)
    if names := schema.get("propertyNames"):
        schema["propertyNames"] = {"anyOf": [names, {"const": "_meta"}]}
    return schema


def _portable(schema: Any) -> Any:
    """A copy without what makes a client refuse the whole list of tools."""
    if not isinstance(schema, dict):
        return schema
    schema = dict(schema)
    for keyword, value in schema.items():
        if keyword in _HOLDING_ONE:
            schema[keyword] = _portable(value)
        elif keyword in _HOLDING_A_LIST:
            schema[keyword] = [_portable(each) for each in value]
        elif keyword in _HOLDING_A_MAP:
            schema[keyword] = {name: _portable(each) for name, each in value.items()}
    if "pattern" in schema and not _is_ecma_262(schema["pattern"]):
        del schema["pattern"]
    if not all(map(_is_ecma_262, schema.get("patternProperties", ()))):
        del schema["patternProperties"]
        schema.pop("additionalProperties", None)
    if schema.get("type") == "array" and "items" not in schema:
        # A validator of draft 7 knows no `prefixItems`, and holds every item to this.
        parts = schema.get("prefixItems", [])
        distinct = [each for number, each in enumerate(parts) if each not in parts[:number]]
        schema["items"] = {"anyOf": distinct} if len(distinct) > 1 else next(iter(distinct), {})
    return schema


def _is_ecma_262(pattern: str) -> bool:
    import regress

    try:
        regress.Regex(pattern, "u")
    except regress.RegressError:
        return False
    return True

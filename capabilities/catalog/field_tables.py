"""A JSON Schema as tables of fields, for the terminal and for the reference."""

from typing import Any

import msgspec

from .schema_nodes import SchemaNode, alternatives, read_schema

_LIMITS = {
    "minimum": "≥ {}",
    "exclusive_minimum": "> {}",
    "maximum": "≤ {}",
    "exclusive_maximum": "< {}",
    "multiple_of": "a multiple of {}",
    "min_length": "length ≥ {}",
    "max_length": "length ≤ {}",
    "min_items": "≥ {} items",
    "max_items": "≤ {} items",
    "min_properties": "≥ {} keys",
    "max_properties": "≤ {} keys",
    "format": "{}",
    "content_encoding": "{}",
    "pattern": "matching {}",
}


class Row(msgspec.Struct):
    """`presence` is `required`, `optional`, or the default as JSON."""

    name: str
    type: str
    presence: str
    description: str


class Table(msgspec.Struct):
    """One struct. `type` stands in for the rows of a root that is no struct."""

    name: str
    description: str
    rows: list[Row]
    type: str | None = None


def tables_of(schema: dict[str, Any]) -> list[Table]:
    """The root's table, then one for each struct that it holds."""
    root = read_schema(schema)
    first = _table(root.title, root, root)
    if root.properties is None:
        first.type = _type(root, root)
    structs = [
        _table(name, node, root)
        for name, node in root.definitions.items()
        if node.properties is not None or node.prefix_items
    ]
    return [first, *(table for table in structs if table != first)]


def _table(name: str, node: SchemaNode, root: SchemaNode) -> Table:
    fields = node.properties or {}
    required = node.required
    if node.title and node.prefix_items:
        fields = {f"[{index}]": item for index, item in enumerate(node.prefix_items)}
        required = list(fields)[: node.min_items]
    rows = [
        Row(key, _type(field, root), _presence(field, key in required), field.description)
        for key, field in fields.items()
    ]
    return Table(name, node.description, rows)


def _presence(field: SchemaNode, required: bool) -> str:
    if required:
        return "required"
    return "optional" if field.default is msgspec.UNSET else _json(field.default)


def _type(node: SchemaNode, root: SchemaNode) -> str:
    if node.any_of is not None:
        return " or ".join(_type(member, root) for member in node.any_of)
    members = alternatives(node, root)
    if node.ref is not None and members[0].type in ("object", "array"):
        return node.ref.rpartition("/")[2]
    return " or ".join(_single(member, root) for member in members)


def _single(node: SchemaNode, root: SchemaNode) -> str:
    if node.enum is not None:
        return " or ".join(map(_json, node.enum))
    if node.type in (None, "null"):
        return str(node.type or "any")
    if node.prefix_items:
        return f"[{', '.join(_type(item, root) for item in node.prefix_items)}]"
    name = str(node.type)
    if node.type == "array":
        name = f"{'set' if node.unique_items else 'list'}[{_type(node.item(0), root)}]"
    elif node.type == "object":
        name = f"map[{_type(node.values, root)}]"
    limits = [
        words.format(getattr(node, keyword))
        for keyword, words in _LIMITS.items()
        if getattr(node, keyword) != getattr(SchemaNode(), keyword)
    ]
    return f"{name} ({', '.join(limits)})" if limits else name


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()

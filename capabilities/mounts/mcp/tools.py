"""A server's list of tools as offers, and a tool's result as a capability's."""

from typing import Any

import msgspec

from majordomus import Content

from ..offers import Json, Offer, Uncarried, raw
from ..schemas import CannotCarry, SchemaTranslator, bundled

_HINTS = {
    "destructiveHint": "destructive",
    "idempotentHint": "idempotent",
    "openWorldHint": "open_world",
}


def offer_of(tool: Json) -> Offer | Uncarried:
    notes = tool.get("annotations", {})
    try:
        return Offer(
            name=tool["name"],
            kind="query" if notes.get("readOnlyHint") else "command",
            input=raw({"type": "object", "properties": {}} | _schema(tool["inputSchema"], False)),
            output=raw(_schema(tool["outputSchema"], True) if "outputSchema" in tool else None),
            description=tool.get("description", ""),
            title=tool.get("title") or notes.get("title"),
            hints={ours: notes[theirs] for theirs, ours in _HINTS.items() if theirs in notes},
            needs_task=tool.get("execution", {}).get("taskSupport") == "required",
        )
    except CannotCarry as reason:
        return Uncarried(tool["name"], str(reason))
    except (AttributeError, TypeError, RecursionError):
        return Uncarried(tool["name"], "its schema is malformed")


def _schema(given: Json, is_output: bool) -> Json:
    translator = SchemaTranslator(given)
    schema = translator.resolved(translator.translate(given))
    definitions = {name: raw(each) for name, each in translator.definitions.items()}
    return bundled(schema, definitions, is_output=is_output)


def blocks_of(content: list[Json], structured: Any) -> str | list[Content]:
    """One plain text is a string."""
    if not content and structured is not None:
        return msgspec.json.encode(structured).decode()
    if len(content) == 1 and content[0].keys() == {"type", "text"}:
        return str(content[0]["text"])
    return [Content.from_mcp(block) for block in content]

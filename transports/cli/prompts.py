"""An answer from a person at a terminal, by the JSON Schema of the question."""

import sys
from typing import Any

from majordomus import InvalidInput
from majordomus.extend import Shape, parse_json

from .streams import print_note

Schema = dict[str, Any]

_YES_OR_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}
_LEFT_OUT = object()


def prompt_for(schema: Schema) -> Any:
    """A line for each field of an object, or else one line. The end of the input declines."""
    whole = _resolved(schema, schema)
    try:
        if "properties" not in whole:
            return _prompt("", whole, is_required=True)
        required = whole.get("required", ())
        given = {
            name: _prompt(name, _resolved(each, schema), is_required=name in required)
            for name, each in whole["properties"].items()
        }
    except EOFError:
        print_note("")
        return None
    return {name: each for name, each in given.items() if each is not _LEFT_OUT}


def outline(schema: Schema) -> str:
    """What an answer looks like, such as `{"yes": <true|false>}`."""
    whole = _resolved(schema, schema)
    if "properties" not in whole:
        return f"<{_hint(whole)}>"
    fields = whole["properties"]
    shown = {name: _resolved(fields[name], schema) for name in whole.get("required") or fields}
    members = [
        f'"{name}": "<{_hint(each)}>"' if _is_text(each) else f'"{name}": <{_hint(each)}>'
        for name, each in shown.items()
    ]
    return f"{{{', '.join(members)}}}"


def json_or_text(text: str, field: str | None = None) -> Any:
    try:
        return parse_json(text, field=field)
    except InvalidInput:
        if text.lstrip().startswith(("{", "[", '"')):
            raise
        return text


def _prompt(name: str, schema: Schema, *, is_required: bool) -> Any:
    kind, default = schema.get("type"), schema.get("default")
    about = schema.get("description", "").partition("\n")[0].rstrip(".")
    hint = "y/n" if kind == "boolean" else _hint(schema)
    if not is_required:
        hint += "; optional" if default is None else f"; default: {Shape.to_text(default)}"
    label = " ".join(filter(None, [name, about and f"({about})", f"[{hint}]"]))
    while True:
        text = _read_line(f"  {label}: ", is_secret=schema.get("format") == "password")
        if not text and not is_required:
            return _LEFT_OUT
        if _is_text(schema):
            return text
        if kind == "boolean" and text.strip().lower() in _YES_OR_NO:
            return _YES_OR_NO[text.strip().lower()]
        if kind != "boolean" and text:
            try:
                return json_or_text(text)
            except InvalidInput as error:
                print_note(error.detail)


def _read_line(label: str, *, is_secret: bool) -> str:
    if is_secret:
        from getpass import getpass

        return getpass(label, sys.stderr)
    print_note(label, end="")
    if not (line := sys.stdin.buffer.readline()):
        raise EOFError
    return line.decode(sys.stdin.encoding, "replace").rstrip("\r\n")


def _resolved(schema: Schema, root: Schema) -> Schema:
    """Without its reference, and without null, which a field that is left out stands for."""
    if not isinstance(schema, dict):
        return {}
    members = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    if len(members) == 1:
        schema = members[0] | schema
    name = schema.get("$ref", "").rpartition("/")[2]
    return {**root.get("$defs", {}).get(name, {}), **schema}


def _is_text(schema: Schema) -> bool:
    choices = schema.get("enum")
    return all(type(each) is str for each in choices) if choices else schema.get("type") == "string"


def _hint(schema: Schema) -> str:
    if "enum" in schema:
        return "|".join(map(Shape.to_text, schema["enum"]))
    words = {"string": "text", "boolean": "true|false", "integer": "integer", "number": "number"}
    return words.get(str(schema.get("type")), "JSON")

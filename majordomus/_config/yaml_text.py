"""YAML as lists, maps and text that remembers its line. Safe on a stranger's file."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NoReturn

import yaml

from .._errors import RegistryError
from .._types.json_values import decode_text

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 64
# An alias counts as all that it stands for, which stops a small file from growing without end.
MAX_VALUES = 200_000
MAX_CHARACTERS = 4 * MAX_BYTES

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


class Text(str):
    """A scalar as it was written, with its `place`, and the `folder` that a path starts from."""

    place: str
    folder: str
    quoted: bool

    @classmethod
    def at(cls, text: str, place: str, folder: str = "", *, quoted: bool = False) -> "Text":
        self = cls(text)
        self.place, self.folder, self.quoted = place, folder, quoted
        return self


def parse_yaml(data: bytes, source: str, folder: str = "") -> Any:
    if len(data) > MAX_BYTES:
        raise RegistryError([f"{source}: larger than the limit of {MAX_BYTES:,} bytes; shorten it"])
    try:
        text = decode_text(data).removesuffix("\x1a")
        return _Builder(text, source, folder).document()
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        fault = f"{source}:{line}: not UTF-8; save the file as UTF-8"
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a credential.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "indent with spaces, and quote a value that holds ': ' or starts with * ! & % or @"
        fault = f"{source}:{line}: not valid YAML: {error.problem}; {hint}"
        fault = _false_space(text, source, line) or fault
    except yaml.YAMLError:
        fault = f"{source}: not valid YAML: it holds a control character; save it as UTF-8 text"
    raise RegistryError([fault])


def _false_space(text: str, source: str, last_line: int) -> str | None:
    """Text from a web page or a word processor has characters that only look like a space. The
    parser stumbles a line or more later."""
    from .._types.json_faults import is_invisible, name_character

    for number, line in enumerate(text.splitlines()[:last_line], 1):
        found = re.match(r"[ -]*(?:[\w./-]+:)?([^\x00-\x7f])", line)
        if found and is_invisible(found[1]):
            what = f"{name_character(found[1])} in column {found.end()}"
            return f"{source}:{number}: {what} is no space to YAML; replace it with a plain one"
    return None


class _Builder:
    def __init__(self, text: str, source: str, folder: str) -> None:
        self._text = text
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        self._source = source
        self._folder = folder
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._characters = 0

    def document(self) -> Any:
        value = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                node = self._node(event, 0)
                if value is not None and node is not None:
                    self._fail(event, "a second document starts here; keep one")
                value = value if node is None else node
        return value

    def _node(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            self._fail(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                self._fail(event, "this alias has no anchor; quote a value that starts with *")
            value, values, characters = self._anchors[event.anchor]
            self._grow(event, values, characters)
            return value
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            self._fail(event, "tags are not supported; quote a value that starts with !")
        values, characters = self._values, self._characters
        self._grow(event, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            quoted = bool(event.style or event.tag)
            value = Text.at(event.value, self._place(event), self._folder, quoted=quoted)
            if not quoted and not value.isascii():
                self._refuse_false_key(event)
            if not quoted and value in _NULLS:
                value = None
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(each, depth + 1) for each in self._until_end()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (
                value,
                self._values - values,
                self._characters - characters,
            )
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until_end():
            key = self._node(event, depth)
            value = self._node(next(self._events), depth)
            if not isinstance(key, str):
                self._fail(event, "a key must be text")
            if key in own:
                self._fail(event, f"the key {str(key)!r} is given twice; remove one")
            if key != "<<":
                own[key] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    self._fail(event, "<< merges only maps")
                merged = {**base, **merged}
        return {**merged, **own}

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _refuse_false_key(self, event: Any) -> None:
        """`key:`, a no-break space and a value are one scalar, in valid YAML."""
        if re.match(r"(?:[\w./-]+:|-)[^\S\x00-\x7f]", event.value):
            mark = event.start_mark
            line = self._lines[mark.line]
            if not line[: mark.column].strip(" -"):
                alone = "\n" * mark.line + line
                if fault := _false_space(alone, self._source, mark.line + 1):
                    raise RegistryError([fault])

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.splitlines()

    def _grow(self, event: Any, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES:
            self._fail(event, f"with its aliases, it has more than {MAX_VALUES:,} values")
        if self._characters > MAX_CHARACTERS:
            self._fail(event, f"with its aliases, it has more than {MAX_CHARACTERS:,} characters")

    def _place(self, event: Any) -> str:
        return f"{self._source}:{event.start_mark.line + 1}"

    def _fail(self, event: Any, message: str) -> NoReturn:
        raise RegistryError([f"{self._place(event)}: {message}"])

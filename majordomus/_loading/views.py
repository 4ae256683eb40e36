"""What makes a declaration's `view` wrong. Validation asks and a load does not, because a wrong
hint harms no call: the cockpit says why it is not used, and shows the result without it."""

import enum
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._declaration.capability import Capability
from .._errors import CapabilityError, unknown
from .._types.json_values import to_json
from .._types.shapes import ANY, Kind, Shape

Capabilities = Mapping[str, Capability[Any, Any]]


class _Takes(enum.Enum):
    """What a hint's key holds. The first five are paths, to a value of that kind."""

    VALUE = "a value"
    NUMBER = "a number"
    TEXT = "a string"
    LIST = "a list"
    INPUT_LIST = "a list of the input"
    SENTENCE = "a sentence"
    CAPABILITY = "a capability's id"
    FILLING = "a dict of input fields and paths"
    INPUT = "a dict of input fields and values"


_KINDS_OF = {
    _Takes.NUMBER: (Kind.INT, Kind.FLOAT),
    _Takes.TEXT: (Kind.TEXT, Kind.CHOICE),
    _Takes.LIST: (Kind.LIST, Kind.TUPLE),
    _Takes.INPUT_LIST: (Kind.LIST, Kind.TUPLE),
}
_FIGURES = {
    "items": _Takes.LIST,
    "label": _Takes.VALUE,
    "value": _Takes.NUMBER,
    "limit": _Takes.NUMBER,
}
# Each kind's keys, and those of them that it needs.
_HINTS: dict[str, tuple[dict[str, _Takes], tuple[str, ...]]] = {
    "bars": (_FIGURES, ("items", "label", "value")),
    "meters": (_FIGURES, ("value", "limit")),
    "shares": (_FIGURES, ("items", "label", "value")),
    "treemap": (
        {"items": _Takes.LIST, "path": _Takes.TEXT, "value": _Takes.NUMBER},
        ("items", "path", "value"),
    ),
    "text": ({"text": _Takes.TEXT}, ("text",)),
    "code": (
        {
            **dict.fromkeys(("items", "before", "after", "spans"), _Takes.LIST),
            **dict.fromkeys(("text", "path"), _Takes.TEXT),
            "line": _Takes.NUMBER,
            "numbered": _Takes.VALUE,
            "say": _Takes.SENTENCE,
        },
        ("text",),
    ),
    "conversation": (
        {"items": _Takes.LIST, "original": _Takes.INPUT_LIST, "cuts": _Takes.LIST},
        ("items", "original", "cuts"),
    ),
    "link": (
        {
            "items": _Takes.LIST,
            "label": _Takes.VALUE,
            "to": _Takes.CAPABILITY,
            "fill": _Takes.FILLING,
        },
        ("label", "to", "fill"),
    ),
    "incomplete": (
        {
            "when": _Takes.VALUE,
            "shown": _Takes.VALUE,
            "say": _Takes.SENTENCE,
            "next": _Takes.FILLING,
        },
        ("when", "say"),
    ),
}
_PLACEHOLDER = r"\{([^{}\s]+)\}"


def view_faults(capabilities: Capabilities) -> Iterator[str]:
    for capability in capabilities.values():
        view = capability.options.get("view", ())
        for at, hint in enumerate([view] if isinstance(view, Mapping) else view):
            where = "view" if isinstance(view, Mapping) else f"view[{at}]"
            for fault in _hint_faults(hint, capability, capabilities):
                yield f"{capability.place}: {where}: {fault}"


def _hint_faults(hint: Any, capability: Capability[Any, Any], all: Capabilities) -> Iterator[str]:
    if not isinstance(hint, Mapping) or "kind" not in hint:
        yield f"a hint is a dict with a 'kind', which is one of {', '.join(_HINTS)}"
        return
    kind = hint["kind"]
    if not isinstance(kind, str) or kind not in _HINTS:
        yield unknown("kind", kind, _HINTS)
        return
    own, needed = _HINTS[kind]
    keys = {**own, "input": _Takes.INPUT}
    check = _Check(hint, capability, all)
    if absent := [key for key in needed if hint.get(key) is None]:
        yield f"the kind {kind!r} needs {' and '.join(map(repr, absent))}"
    for key, value in hint.items():
        if key != "kind" and key not in keys:
            yield unknown("key", key, keys)
        elif key != "kind" and value is not None:
            yield from (f"{key}: {fault}" for fault in check.faults(key, keys[key], value))


class _Check:
    """Holds a hint's keys against the shapes in which the cockpit will look them up."""

    def __init__(
        self, hint: Mapping[str, Any], capability: Capability[Any, Any], all: Capabilities
    ) -> None:
        self._capability = capability
        self._all = all
        self._target = all.get(str(hint["to"])) if "to" in hint else capability
        self._places = [capability.output.shape, capability.input.shape]
        if isinstance(items := hint.get("items"), str):
            found = _shapes_at(capability.output.shape, items)
            lists = [each for each in found if each.kind is Kind.LIST]
            self._places.insert(0, lists[0].parts[0] if len(lists) == 1 else ANY)

    def faults(self, key: str, takes: _Takes, value: Any) -> Iterator[str]:
        form: Any = Mapping if takes in (_Takes.FILLING, _Takes.INPUT) else str
        if not isinstance(value, form):
            is_path = takes is _Takes.VALUE or takes in _KINDS_OF
            yield f"it takes {'the path of ' * is_path}{takes.value}"
        elif takes is _Takes.SENTENCE:
            for path in re.findall(_PLACEHOLDER, value):
                yield from _path_faults(path, _Takes.VALUE, self._places)
        elif takes is _Takes.CAPABILITY:
            if value not in self._all:
                yield unknown("capability", value, self._all)
        elif takes is _Takes.FILLING:
            yield from self._filling_faults(value)
        elif takes is _Takes.INPUT:
            yield from self._input_faults(value)
        elif takes is _Takes.INPUT_LIST:
            yield from _path_faults(value, takes, [self._capability.input.shape])
        else:
            is_of_result = key in ("items", "cuts")
            places = [self._capability.output.shape] if is_of_result else self._places
            yield from _path_faults(value, takes, places)

    def _filling_faults(self, filling: Mapping[str, Any]) -> Iterator[str]:
        for name, path in filling.items():
            if self._target and name not in (fields := self._target.input.shape.fields):
                yield unknown(f"input field of {self._target.id}", name, fields)
            if isinstance(path, str):
                yield from _path_faults(path, _Takes.VALUE, self._places)
            elif path is not None:
                yield f"{name!r} takes a path, or None to leave it out"

    def _input_faults(self, values: Mapping[str, Any]) -> Iterator[str]:
        codec = self._capability.input
        for name, value in values.items():
            if name not in codec.shape.fields:
                yield unknown("input field", name, codec.shape.fields)
                continue
            try:
                codec.check(to_json({name: value}), 100)
            except CapabilityError as error:
                # The form gives the other fields, so their absence is no fault.
                if re.match(rf"{re.escape(name)}($|[.\[])", error.field or ""):
                    yield error.detail


def _path_faults(path: str, takes: _Takes, places: list[Shape]) -> Iterator[str]:
    found = next(filter(None, (_shapes_at(place, path) for place in places)), None)
    if found is None:
        parent = path.rpartition(".")[0]
        holders = [each for place in places for each in _shapes_at(place, parent or ".")]
        holders = holders or [each for place in places for each in place.members]
        names = dict.fromkeys(name for holder in holders for name in holder.fields)
        yield unknown("field", path, names)
    elif takes in _KINDS_OF and not any(_may_be(each, takes) for each in found):
        yield f"{path!r} is {found[0].kind.value}, not {takes.value}"


def _may_be(shape: Shape, takes: _Takes) -> bool:
    return shape.kind in (Kind.ANY, Kind.CHOICE, *_KINDS_OF[takes])


def _shapes_at(shape: Shape, path: str) -> list[Shape]:
    """All that the value at a path may be; nothing, if no value can be there."""
    found = shape.members
    for name in [] if path == "." else path.split("."):
        inner = filter(None, (_inside(each, name) for each in found))
        found = [member for each in inner for member in each.members]
    return found


def _inside(shape: Shape, name: str) -> Shape | None:
    if name in shape.fields:
        return shape.fields[name].shape
    if shape.kind is Kind.MAP:
        return shape.parts[1]
    is_index = name.isdigit() and shape.kind in (Kind.LIST, Kind.TUPLE)
    return ANY if shape.kind is Kind.ANY or shape.is_open or is_index else None

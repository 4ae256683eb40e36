"""Changed copies of messages. The caller's own objects are never touched."""

from typing import Any

from .entries import Path

# As a new value, this removes the old one.
REMOVED: Any = object()

Edits = dict[Path, Any]


def edited(value: Any, edits: Edits) -> Any:
    """A copy with each path's value replaced. What no path leads through is shared."""
    if not edits or () in edits:
        return edits.get((), value)
    below: dict[str | int, Edits] = {}
    for path, new in edits.items():
        below.setdefault(path[0], {})[path[1:]] = new
    members = value.items() if isinstance(value, dict) else enumerate(value)
    changed = ((key, edited(item, below[key]) if key in below else item) for key, item in members)
    kept = {key: item for key, item in changed if item is not REMOVED}
    return kept if isinstance(value, dict) else list(kept.values())


def value_at(value: Any, path: Path) -> Any:
    for step in path:
        value = value[step]
    return value

"""The setting `mcp.tools`: which capabilities the tool list shows."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from majordomus import Registry
from majordomus.extend import unknown


def is_listed(capability_id: str, patterns: Sequence[str] | None) -> bool:
    """The last pattern that matches decides. A list that starts with a `!` starts from all."""
    if patterns is None:
        return True
    for pattern in reversed(patterns):
        if fnmatchcase(capability_id, pattern.removeprefix("!")):
            return not pattern.startswith("!")
    return bool(patterns) and patterns[0].startswith("!")


def listing_faults(registry: Registry) -> Iterator[str]:
    """A misspelt id would leave its tool out in silence."""
    if registry.runtime.outages:  # the ids of a mount that is down are not known
        return
    exposures = {each: registry.exposures(each).get("mcp") for each in registry.capabilities}
    ids = [each for each, exposure in exposures.items() if getattr(exposure, "tool", None)]
    for pattern in registry.runtime.settings["mcp"].tools or ():
        if not pattern.startswith("!") and not any(fnmatchcase(each, pattern) for each in ids):
            yield f"mcp.tools: no tool's capability matches: {unknown('id', pattern, ids)}"

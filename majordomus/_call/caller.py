"""Who calls, and with what rights."""

from typing import Any, ClassVar

import msgspec

from .._declaration.capability import Capability
from .._errors import Forbidden

# A cut result names the call that gets the rest, so every caller needs it. A handle answers
# only the caller that it was made for.
_OPEN_MODULE = "results"


class Caller(msgspec.Struct, frozen=True):
    """Who calls, and with what rights. A right that is None has no bounds."""

    ROOT_REPO: ClassVar[str] = "default"
    """What `repos` calls the registry's root."""

    name: str
    local: bool = False
    capabilities: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    repos: tuple[str, ...] | None = None

    def may_use(self, capability: Capability[Any, Any]) -> bool:
        """Whether one of the caller's id patterns, or one of its tags, admits the capability."""
        if self.capabilities is None and self.tags is None:
            return True
        from fnmatch import fnmatchcase

        return (
            capability.module.id == _OPEN_MODULE
            or any(fnmatchcase(capability.id, pattern) for pattern in self.capabilities or ())
            or any(tag in capability.tags for tag in self.tags or ())
        )

    def may_use_repo(self, name: str) -> bool:
        return self.repos is None or name in self.repos

    def require_repo(self, name: str) -> None:
        """Raise `Forbidden` unless the caller may use this repository."""
        if not self.may_use_repo(name):
            raise Forbidden(
                f"the token {self.name!r} may not use the repository {name!r}",
                field="repo",
                remedy=f"it may use: {', '.join(self.repos or ()) or 'none'}",
            )


LOCAL_USER = Caller("local", local=True)
ANONYMOUS = Caller("anonymous")

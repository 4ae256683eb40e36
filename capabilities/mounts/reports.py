"""The inputs and outputs of the module `mounts`, and their text."""

from __future__ import annotations

from typing import Annotated

import msgspec
from msgspec import Meta

from majordomus import Positional, Varies

from .offers import Uncarried
from .spec import MountKind
from .upstream import MountState


class StatusInput(msgspec.Struct):
    check: Annotated[
        bool, Meta(description="Contact each upstream now, on a connection of its own.")
    ] = False


class MountStatus(msgspec.Struct):
    """One mount."""

    name: Annotated[str, Meta(description="Its name, which is its capabilities' module.")]
    kind: Annotated[MountKind, Meta(description="The key that names its upstream.")]
    state: Annotated[
        MountState, Varies, Meta(description="As of the last contact; idle before the first.")
    ]
    error: Annotated[str | None, Varies, Meta(description="Why it is down.")]
    locked: Annotated[bool, Meta(description="Whether the lock file gave its capabilities.")]
    capabilities: Annotated[int, Meta(description="How many of them the caller may use.")]
    skipped: Annotated[list[Uncarried], Meta(description="What it offers, and cannot carry.")]


class MountsStatus(msgspec.Struct):
    mounts: Annotated[list[MountStatus], Meta(description="In the registry file's order.")]

    @property
    def healthy(self) -> bool:
        return all(each.state != "down" for each in self.mounts)


class LockInput(msgspec.Struct):
    names: Annotated[
        list[str], Positional, Meta(description="The mounts to ask; by default, all.")
    ] = []


class LockedMount(msgspec.Struct):
    """A mount that was asked."""

    name: Annotated[str, Meta(description="Its name.")]
    capabilities: Annotated[int, Meta(description="How many it gives the registry.")]
    skipped: Annotated[list[Uncarried], Meta(description="What it offers, and cannot carry.")]


class Locked(msgspec.Struct):
    path: Annotated[str, Meta(description="The lock file.")]
    mounts: Annotated[list[LockedMount], Meta(description="Those that were asked.")]


def render_status(result: MountsStatus) -> str:
    lines = []
    for each in result.mounts:
        source = "locked" if each.locked else "not locked"
        lines.append(f"{each.name} ({each.kind}): {each.state}, {source}, {_count(each)}")
        lines += [f"  {each.error}"] * bool(each.error) + _skipped(each.skipped)
    return "\n".join(lines)


def render_locked(result: Locked) -> str:
    lines = []
    for each in result.mounts:
        lines += [f"{each.name}: {_count(each)}", *_skipped(each.skipped)]
    return "\n".join([*lines, f"Wrote {result.path}."])


def _count(mount: MountStatus | LockedMount) -> str:
    return f"{mount.capabilities:,} {'capability' if mount.capabilities == 1 else 'capabilities'}"


def _skipped(skipped: list[Uncarried]) -> list[str]:
    return [f"  skipped {each.name}: {each.reason}" for each in skipped]

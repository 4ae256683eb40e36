"""The codes of findings and warnings, and the refusal that findings make."""

from collections.abc import Sequence
from enum import StrEnum

import msgspec

from majordomus import Refused

from .display import plural
from .outputs import PackFinding

_MOST_TOLD = 5


class Code(StrEnum):
    """Of plans, of written packs, and of warnings. The published schema leaves the set open."""

    EMPTY = "pack.empty"
    FILE_TOO_LARGE = "pack.file_too_large"
    INDEX_TOO_LARGE = "pack.index_too_large"
    LEAK = "pack.leak"
    NO_LIMITS = "pack.no_limits"
    TOO_MANY_SHARDS = "pack.too_many_shards"
    TOTAL_TOO_LARGE = "pack.total_too_large"

    FORBIDDEN_PATH = "pack.forbidden_path"
    MANIFEST = "pack.manifest"
    MISSING = "pack.missing"
    NOT_TEXT = "pack.not_text"
    OVER_BUDGET = "pack.over_budget"
    STRAY = "pack.stray"
    TAMPERED = "pack.tampered"

    BUDGET_TOO_SMALL = "pack.budget_too_small"
    INDEX_ABRIDGED = "pack.index_abridged"
    LISTS_ABRIDGED = "pack.lists_abridged"
    MORE_DEFINITIONS = "pack.more_definitions"
    NO_EFFECT = "pack.no_effect"
    NO_MATCH = "pack.no_match"
    NOT_CARRIED = "pack.not_carried"
    STALE = "pack.stale"
    UNMATCHED_PATTERN = "pack.unmatched_pattern"
    CUT = "pack.cut"
    UNSTAGED = "pack.unstaged"


def refusal(
    outcome: str, findings: list[PackFinding], warnings: Sequence[PackFinding] = ()
) -> Refused:
    """The warnings go along, since a pattern that missed may be the cause."""
    told = "; ".join(f"{finding.code}: {finding.message}" for finding in findings[:_MOST_TOLD])
    more = "; `pack plan` lists them all" if len(findings) > _MOST_TOLD else ""
    data = {"findings": msgspec.to_builtins(findings)}
    if warnings:
        data["warnings"] = msgspec.to_builtins(warnings)
    causes = [warning for warning in warnings if warning.code != Code.LEAK][:_MOST_TOLD]
    more += "".join(f"; warning: {warning.message}" for warning in causes)
    return Refused(
        f"{outcome}, because of {plural(len(findings), 'finding')}: {told}{more}",
        remedy=findings[0].remedy,
        data=data,
    )

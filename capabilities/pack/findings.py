"""The codes of findings and warnings, and the refusal that findings make."""

from typing import Final

import msgspec

from majordomus import Refused

from .display import plural
from .outputs import PackFinding

_MOST_TOLD = 5


class Code:
    """Plain strings, since a finding's `code` is an open set in the published schema."""

    EMPTY: Final = "pack.empty"
    FILE_TOO_LARGE: Final = "pack.file_too_large"
    INDEX_TOO_LARGE: Final = "pack.index_too_large"
    LEAK: Final = "pack.leak"
    NO_LIMITS: Final = "pack.no_limits"
    TOO_MANY_SHARDS: Final = "pack.too_many_shards"
    TOTAL_TOO_LARGE: Final = "pack.total_too_large"

    FORBIDDEN_PATH: Final = "pack.forbidden_path"
    MANIFEST: Final = "pack.manifest"
    MISSING: Final = "pack.missing"
    NOT_TEXT: Final = "pack.not_text"
    OVER_BUDGET: Final = "pack.over_budget"
    STRAY: Final = "pack.stray"
    TAMPERED: Final = "pack.tampered"

    INDEX_ABRIDGED: Final = "pack.index_abridged"
    NOT_CARRIED: Final = "pack.not_carried"
    UNMATCHED_PATTERN: Final = "pack.unmatched_pattern"
    UNSTAGED: Final = "pack.unstaged"


def refusal(outcome: str, findings: list[PackFinding]) -> Refused:
    told = "; ".join(f"{finding.code}: {finding.message}" for finding in findings[:_MOST_TOLD])
    more = "; `pack plan` lists them all" if len(findings) > _MOST_TOLD else ""
    return Refused(
        f"{outcome}, because of {plural(len(findings), 'finding')}: {told}{more}",
        remedy=findings[0].remedy,
        data={"findings": msgspec.to_builtins(findings)},
    )

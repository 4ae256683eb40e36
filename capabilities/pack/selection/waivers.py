"""From leaks to findings: what blocks, what a profile waives, and what only warns."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..findings import Code
from ..formats.markdown import INDEX_FILE
from ..leaks.rules import CHECKOUT_PATH, CREDENTIALS, HOME_PATH, OTHER_HOME, URL_PASSWORD
from ..leaks.scanner import Leak
from ..outputs import PackFinding, ProfileOrigin
from ..paths.names import encode_path, show
from ..paths.patterns import Patterns, literal_pattern
from ..source.opening import Source
from ..source.profile_file import PROFILE_FILE, Waiver
from .review import ReviewDiff

_WHAT = {
    CHECKOUT_PATH: "this checkout's path",
    HOME_PATH: "this user's home folder",
    OTHER_HOME: "someone's home folder",
    URL_PASSWORD: "a password in a URL",
}


@dataclass
class Verdicts:
    findings: list[PackFinding] = field(default_factory=list)
    warnings: list[PackFinding] = field(default_factory=list)
    # Names and rules of the credentials that go out, for the manifest.
    waived: set[tuple[str, str]] = field(default_factory=set)
    blocked: set[str] = field(default_factory=set)


class LeakJudge:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._waivers = [(waiver, Patterns([waiver.path])) for waiver in source.profile.allow]
        self._used: set[Waiver] = set()
        self.verdicts = Verdicts()

    def judge(self, path: str, leaks: Iterable[Leak], diff: str | None = None) -> None:
        """Leaks of the file at `path`; with `diff`, of that file's part of the diff so named."""
        for leak in leaks:
            name = show(diff or path)
            subject = self._shown(path) if diff is None else f"{diff} (in {self._shown(path)})"
            lines = ("line " if len(leak.lines) == 1 else "lines ") + str(list(leak.lines))[1:-1]
            what = _WHAT.get(leak.rule, "a credential")
            message = f"{subject}, {lines}: {what} (rule {leak.rule})"
            self._decide(path, name, leak.rule, message, leak.lines[0], diff)

    def judge_diff(self, diff: ReviewDiff) -> None:
        for path, leak in diff.leaks:
            self.judge(path, [leak], diff.name)

    def judge_names(self, paths: list[str]) -> None:
        """A pack shows the names of files, those that it leaves out too."""
        scan = self._source.scanner.scan
        if not any(leak.rule in CREDENTIALS for leak in scan(encode_path("\n".join(paths)))):
            return
        for path in paths:
            for leak in scan(encode_path(path)):
                if leak.rule in CREDENTIALS:
                    message = f"the name {self._shown(path)} holds a credential (rule {leak.rule})"
                    self._decide(path, show(path), leak.rule, message, None, None)

    def judge_orientation(self) -> None:
        """The profile's own words go into the index, and its file may not be a tracked one."""
        profile = self._source.profile
        words = "\n\n".join([profile.title or "", *(profile.orientation or [])])
        self.judge(INDEX_FILE, self._source.scanner.scan(encode_path(words)))

    def unmatched(self) -> list[str]:
        """The paths of waivers that were not needed, and match no tracked file."""
        paths = [entry.path for entry in self._source.snapshot.entries]
        idle = [patterns for waiver, patterns in self._waivers if waiver not in self._used]
        return [line for patterns in idle for line in patterns.unmatched(paths)]

    def _decide(
        self, path: str, name: str, rule: str, message: str, line: int | None, diff: str | None
    ) -> None:
        waiver = self._waiver(rule, path) or (self._waiver(rule, diff) if diff else None)
        shown = self._source.scanner.mask(name)
        verdicts = self.verdicts
        if not Leak(rule, ()).blocks:
            if waiver is None:
                remedy = "Check that it may be shared; an `allow` entry silences this warning."
                verdicts.warnings.append(PackFinding(Code.LEAK, message, remedy, shown, rule, line))
        elif waiver is None:
            remedy = self._remedy(path, rule)
            verdicts.findings.append(PackFinding(Code.LEAK, message, remedy, shown, rule, line))
            verdicts.blocked.add(name)
        else:
            message += f", waived: {waiver.reason}" if waiver.reason else ", waived"
            remedy = "Remove its `allow` entry if it should block."
            verdicts.warnings.append(PackFinding(Code.LEAK, message, remedy, shown, rule, line))
            if rule in CREDENTIALS:
                verdicts.waived.add((name, rule))

    def _waiver(self, rule: str, path: str) -> Waiver | None:
        for waiver, patterns in self._waivers:
            if waiver.rule == rule and (waiver.path == path or patterns.admits(path)):
                self._used.add(waiver)
                return waiver
        return None

    def _shown(self, path: str) -> str:
        return show(self._source.scanner.mask(path))

    def _remedy(self, path: str, rule: str) -> str:
        source = self._source
        name = json.dumps(source.profile.id, ensure_ascii=False)
        if source.settings.profiles is not None:
            file = "the file that the setting pack.profiles names"
        elif source.settings.repo_waivers:
            file = f"{PROFILE_FILE}, and `git add` it"
        else:
            file = f"a copy of {PROFILE_FILE} (or a new file), and name that in pack.profiles"
        masked = source.scanner.mask(path)
        pattern = literal_pattern(masked).replace(r"\[hidden\]", "*")
        lines = [
            f"Remove it{' and revoke it' if rule in CREDENTIALS else ''}, or exclude the file. "
            f"If it may be shared, merge this into {file}:",
            "profiles:",
            f"  - id: {name}",
        ]
        if source.catalog.origins[source.profile.id] is ProfileOrigin.PACKAGE:
            lines.append(f"    extends: {name}")
        lines.append("    allow:")
        lines.append(f"      - {{path: {json.dumps(pattern, ensure_ascii=False)}, rule: {rule}}}")
        return "\n".join(lines)

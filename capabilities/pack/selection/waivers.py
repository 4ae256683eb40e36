"""From leaks to findings: what blocks, what a profile waives, and what only warns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..findings import Code
from ..formats.markdown import INDEX_FILE
from ..leaks.rules import (
    CHECKOUT_PATH,
    CREDENTIALS,
    HOME_PATH,
    OTHER_HOME,
    SECRET_FILE,
    URL_PASSWORD,
)
from ..leaks.scanner import Leak
from ..leaks.secret_files import names_secrets
from ..outputs import PackFinding
from ..paths.names import encode_path, show
from ..paths.patterns import Patterns
from ..source.opening import Source
from ..source.profile_file import Waiver
from .leak_remedies import LeakRemedies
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
    # The paths that the findings are about; for a diff, those whose changes hold the leak.
    causes: set[str] = field(default_factory=set)
    # Warnings by path. They go with any content, since nothing in it shows the danger.
    secret_files: dict[str, PackFinding] = field(default_factory=dict)


class LeakJudge:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._waivers = [(waiver, Patterns([waiver.path])) for waiver in source.profile.allow]
        self._used: set[Waiver] = set()
        self._remedies = LeakRemedies(source)
        self.verdicts = Verdicts()

    def withholds(self, path: str, leaks: Iterable[Leak]) -> bool:
        """Judge a file and its name, for a caller that also leaves out a file named for secrets."""
        self.judge(path, leaks)
        self.judge_names([path])
        return show(path) in self.verdicts.blocked or self.is_secret_file(path)

    def is_secret_file(self, path: str) -> bool:
        """Whether its name says that it holds secrets, and no waiver says otherwise."""
        return names_secrets(path) and self._waiver(SECRET_FILE, path) is None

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
        # A deleted file is in no other list of names.
        self._judge_secret_files(part.path for part in diff.files)

    def judge_names(self, paths: list[str]) -> None:
        """A pack shows the names of files, those that it leaves out too."""
        self._judge_secret_files(paths)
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

    def _judge_secret_files(self, paths: Iterable[str]) -> None:
        for path in filter(self.is_secret_file, paths):
            message = f"{self._shown(path)} is named for secrets (rule {SECRET_FILE})"
            remedy, name = self._remedies.for_secret_file(path), self._shown(path)
            warning = PackFinding(Code.LEAK, message, remedy, name, SECRET_FILE)
            self.verdicts.secret_files[path] = warning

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
            remedy = self._remedies.for_finding(path, rule, in_diff=diff is not None)
            verdicts.findings.append(PackFinding(Code.LEAK, message, remedy, shown, rule, line))
            verdicts.blocked.add(name)
            verdicts.causes.add(path)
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

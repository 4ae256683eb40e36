"""Searching the selected files, line by line, in linear time."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import re2

from majordomus import InvalidInput

from ..formats.content import NotText, as_text
from ..git.repository import GitEntry
from ..inputs import PackCall, PackSearchInput
from ..outputs import PackMatches, SearchMatch
from ..paths.names import encode_path, show
from ..paths.patterns import re2_options
from ..selection.review import find_base, make_diff
from ..selection.rules import FileSelection, SelectionRules
from ..selection.waivers import LeakJudge
from ..selection.warnings import selection_warnings
from ..source.opening import Source, open_source

_LONGEST_LINE = 400


def search_files(request: PackSearchInput, call: PackCall) -> PackMatches:
    regex = _compile(request)
    matches: list[SearchMatch] = []
    withheld = []
    searched = 0
    with open_source(request, call) as source:
        base = find_base(source)
        rules = SelectionRules(source, base.entries if base else None)
        selection = rules.select()
        not_text: list[tuple[GitEntry, str]] = []
        for name, content in _texts(source, selection, not_text):
            if content is None:
                withheld.append(name)
                continue
            searched += 1
            room = request.max_matches + 1 - len(matches)
            matches += islice(_matching_lines(regex, name, content, request.context_lines), room)
            if len(matches) > request.max_matches:
                break
        warnings = selection_warnings(source, rules, selection, not_text)
    return PackMatches(
        truncated=len(matches) > request.max_matches,
        searched=searched,
        matches=matches[: request.max_matches],
        withheld=withheld,
        warnings=warnings,
    )


def _compile(request: PackSearchInput) -> Any:
    options = re2_options()
    options.case_sensitive = not request.ignore_case
    options.never_nl = True
    options.never_capture = True
    try:
        return re2.compile(b"(?m)" + encode_path(request.pattern), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "", 1)
        raise InvalidInput(
            f"the pattern is not valid RE2: {cause}",
            field="pattern",
            remedy="escape ( [ * + ? with a backslash; RE2 has no look-around or back-reference",
        ) from None


def _texts(
    source: Source, selection: FileSelection, not_text: list[tuple[GitEntry, str]]
) -> Iterator[tuple[str, bytes | None]]:
    """Each selected text, or None if it is withheld. What is no text is added to `not_text`.

    That is settled before the pattern is tried, or patterns could spell a credential out.
    """
    snapshot, judge = source.snapshot, LeakJudge(source)
    judge.judge_names([entry.path for entry in selection.candidates])
    for done, entry in enumerate(selection.candidates):
        source.call.check_cancelled()
        source.call.progress(done, len(selection.candidates), "searching")
        name = show(entry.path)
        if snapshot.size(entry) > snapshot.max_file_bytes:
            yield name, None
            continue
        content = snapshot.content(entry)
        try:
            as_text(content)
        except NotText as kind:
            not_text.append((entry, str(kind)))
            continue
        judge.judge(entry.path, source.scanner.scan(content))
        yield name, None if name in judge.verdicts.blocked else content
    diff = make_diff(source, selection)
    if diff is not None:
        judge.judge_diff(diff)
        is_whole = len(diff.content) <= snapshot.max_file_bytes
        yield (
            diff.name,
            diff.content if is_whole and diff.name not in judge.verdicts.blocked else None,
        )


def _matching_lines(regex: Any, name: str, content: bytes, context: int) -> Iterator[SearchMatch]:
    # So that `^` and `$` mean the same in a file that Windows saved.
    content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    lines: list[bytes] = []
    row = position = 0
    while position < len(content) and (match := regex.search(content, position)):
        lines = lines or content.removesuffix(b"\n").split(b"\n")
        row += content.count(b"\n", position, match.start())
        if row == len(lines):
            return
        line_start = content.rfind(b"\n", 0, match.start()) + 1
        yield SearchMatch(
            path=name,
            line=row + 1,
            text=_clip(lines[row], match.start() - line_start),
            before=[_clip(line) for line in lines[max(row - context, 0) : row]],
            after=[_clip(line) for line in lines[row + 1 : row + 1 + context]],
        )
        position = line_start + len(lines[row]) + 1
        row += 1


def _clip(line: bytes, around: int = 0) -> str:
    if len(line) <= _LONGEST_LINE:
        return line.decode()
    start = max(min(around - _LONGEST_LINE // 4, len(line) - _LONGEST_LINE), 0)
    end = start + _LONGEST_LINE
    part = line[start:end].decode(errors="ignore")
    return f"{'…' if start else ''}{part}{'…' if end < len(line) else ''}"

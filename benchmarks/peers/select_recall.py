"""Measure how much of a real fix `pack.select` shows, beside BM25 over whole files.

    python -P benchmarks/peers/select_recall.py reports FILE CLONES
    python -P benchmarks/peers/select_recall.py commits REPOSITORY...

`reports` reads bug reports from a JSONL file with the keys `repo`, `commit`, `question` and
`lines`, and finds `owner/name` at CLONES/name. `commits` makes questions from the messages of a
repository's newest fixing commits. Either asks about the repository as it stood before the fix;
bare clones will do. Recall is the share of the fix's lines that are shown in full.
"""

import argparse
import json
import math
import re
import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pygit2

from majordomus import Registry
from majordomus.capabilities.pack import pack
from majordomus.text import count_tokens

SOURCE = (".py", ".go", ".rs", ".ts", ".tsx", ".js", ".java", ".kt", ".rb", ".php", ".c", ".cs")
TEST = re.compile(r"(^|/)(tests?|testing|__tests__|spec)/|(^|/)test_|[._](test|spec)\.|Tests?\.")
FIX = re.compile(r"\b(fix(e[sd])?|bug)\b", re.IGNORECASE)
CHORE = re.compile(
    r"\b(typos?|lint\w*|clippy|docs?|comments?|tests?|ci|spelling|format\w*)\b", re.I
)
TRAILER = re.compile(r"^[\w-]+-by: .*|https?://\S+", re.IGNORECASE | re.MULTILINE)
MOST_FILES, MOST_LINES, FEWEST_WORDS = 3, 60, 5


class Case(NamedTuple):
    name: str
    commit: str
    question: str
    lines: dict[str, list[int]]


def reported_cases(file: Path) -> dict[str, list[Case]]:
    cases = defaultdict(list)
    for line in file.read_text(encoding="utf-8").split("\n"):
        if line.strip():
            row = json.loads(line)
            case = Case(row["id"], row["commit"], row["question"], row["lines"])
            cases[row["repo"].partition("/")[2]].append(case)
    return cases


def fixing_commits(repository: pygit2.Repository) -> Iterator[Case]:
    """Small fixes to source that was there before, the newest first."""
    for commit in repository.walk(repository.head.target, pygit2.enums.SortMode.TIME):
        message = TRAILER.sub("", commit.message).strip()
        subject = message.partition("\n")[0]
        is_fix = FIX.search(message) and not CHORE.search(subject)
        if len(commit.parents) != 1 or not is_fix or len(message.split()) < FEWEST_WORDS:
            continue
        diff = repository.diff(commit.parents[0], commit, context_lines=0)
        lines = {
            delta.old_file.path: touched_lines(diff[at])
            for at, delta in enumerate(diff.deltas)
            if delta.status_char() == "M" and is_source(delta.old_file.path)
        }
        lines = {path: numbers for path, numbers in lines.items() if numbers}
        if 0 < len(lines) <= MOST_FILES and sum(map(len, lines.values())) <= MOST_LINES:
            yield Case(str(commit.id)[:12], str(commit.parents[0].id), message, lines)


def touched_lines(patch: pygit2.Patch) -> list[int]:
    """Those removed or changed; for a pure insertion, the line before it."""
    return [
        max(number, 1)
        for hunk in patch.hunks
        for number in range(hunk.old_start, hunk.old_start + max(hunk.old_lines, 1))
    ]


def is_source(path: str) -> bool:
    return path.endswith(SOURCE) and not TEST.search(path)


class Baseline:
    """BM25 over whole source files without tests. It takes the best, and cuts the last to fit."""

    def __init__(self, repository: pygit2.Repository) -> None:
        self._repository = repository
        self._blobs: dict[pygit2.Oid, tuple[Counter, int, int]] = {}

    def recall(self, case: Case, budgets: list[int]) -> list[float]:
        tree = self._repository[case.commit].tree
        files = dict(self._files(tree, ""))
        usual = statistics.mean(length for _, length, _ in files.values())
        scores = Counter()
        for word, repeats in Counter(words_of(case.question)).items():
            having = [path for path, (words, _, _) in files.items() if word in words]
            rarity = math.log(1 + (len(files) - len(having) + 0.5) / (len(having) + 0.5))
            for path in having:
                words, length, _ = files[path]
                damping = 1.2 * (0.25 + 0.75 * length / usual)
                scores[path] += repeats * rarity * words[word] / (words[word] + damping)
        recalls = []
        for room in budgets:
            shown = []
            for path in sorted(scores, key=lambda path: (-round(scores[path], 9), path)):
                if files[path][2] > room:
                    shown.append((path, 1, lines_that_fit(tree[path], room)))
                    break
                room -= files[path][2]
                shown.append((path, 1, math.inf))
            recalls.append(share_shown(case, shown))
        return recalls

    def _files(self, tree: pygit2.Tree, prefix: str) -> Iterator[tuple[str, tuple]]:
        for item in tree:
            if isinstance(item, pygit2.Tree):
                yield from self._files(item, f"{prefix}{item.name}/")
            elif isinstance(item, pygit2.Blob) and is_source(prefix + item.name):
                if item.id not in self._blobs:
                    text = item.data.decode(errors="replace")
                    words = Counter(words_of(text))
                    self._blobs[item.id] = words, words.total(), count_tokens(text)
                yield prefix + item.name, self._blobs[item.id]


def lines_that_fit(blob: pygit2.Blob, room: int) -> int:
    lines = blob.data.decode(errors="replace").split("\n")
    ends = range(1, len(lines) + 1)
    return bisect_right(ends, room, key=lambda end: count_tokens("\n".join(lines[:end])))


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def share_shown(case: Case, shown: list[tuple[str, int, float]]) -> float:
    wanted = [(path, number) for path, numbers in case.lines.items() for number in numbers]
    return statistics.mean(
        any(path == name and start <= number <= end for name, start, end in shown)
        for path, number in wanted
    )


def selected_recall(registry: Registry, case: Case, budget: int) -> float:
    request = {"question": case.question, "budget": budget, "ref": case.commit}
    result = registry.call("pack.select", request)
    assert count_tokens(result.text) == result.tokens <= budget
    full = [part for part in result.parts if part.form != "outline"]
    return share_shown(case, [(part.path, part.start_line, part.end_line) for part in full])


def measure(folder: Path, cases: list[Case], options: argparse.Namespace) -> list[list[float]]:
    """For each case: our recall at each budget, and then the baseline's."""
    baseline = Baseline(pygit2.Repository(folder))
    rows = []
    with Registry([pack], name="recall", root=folder) as registry:
        for case in cases[:: options.every]:
            ours = [selected_recall(registry, case, budget) for budget in options.budgets]
            rows.append(ours + baseline.recall(case, options.budgets))
            if options.each:
                print_row(f"  {case.name}", rows[-1:])
    print_row(folder.name, rows)
    return rows


def print_row(name: str, rows: list[list[float]]) -> None:
    means = "".join(f"{statistics.mean(column):>16.1%}" for column in zip(*rows, strict=True))
    print(f"{name:<30}{len(rows):>6}{means}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("source", choices=["reports", "commits"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--budgets", nargs="+", type=int, default=[8000, 32000])
    parser.add_argument("--commits", type=int, default=60, help="questions for each repository")
    parser.add_argument("--every", type=int, default=1, help="take only each Nth question")
    parser.add_argument("--each", action="store_true", help="print a line for each question")
    options = parser.parse_args()
    if options.source == "commits":
        cases = {
            folder: list(islice(fixing_commits(pygit2.Repository(folder)), options.commits))
            for folder in options.paths
        }
    elif len(options.paths) == 2:
        file, clones = options.paths
        cases = {clones / name: own for name, own in reported_cases(file).items()}
    else:
        parser.error("`reports` takes the file of reports, and the folder of clones")
    titles = [f"{who} {budget:,}" for who in ("select", "BM25") for budget in options.budgets]
    print(f"{'':<30}{'asked':>6}" + "".join(f"{title:>16}" for title in titles))
    rows = [row for folder, own in cases.items() if own for row in measure(folder, own, options)]
    print_row("all", rows)


if __name__ == "__main__":
    main()

"""The patches of a review that may be shown. A notebook's is that of its cells."""

from ..git.repository import GitEntry
from ..indexing.corpus import Corpus, read_scanned
from ..indexing.documents import read_document
from ..indexing.roles import WEIGHTS, role_of
from ..paths.names import show
from ..selection.changes import FileChange
from ..selection.review import FileDiff, hunks_between, make_diff
from ..selection.rules import FileSelection


def safe_patches(corpus: Corpus, selection: FileSelection) -> list[FileDiff]:
    """Source first. A file whose patch would show a credential is withheld altogether."""
    diff = make_diff(corpus.source, selection)
    patches = diff.files if diff else []
    leaking = {p for p, leak in (diff.leaks if diff else ()) if corpus.judge.withholds(p, [leak])}
    for change in selection.changes:
        sides = [entry for entry in (change.old, change.new) if entry]
        path = sides[-1].path
        if any(corpus.judge.withholds(side.path, ()) for side in sides):
            leaking.add(path)
        elif _is_shown_decoded(corpus, sides):
            if decoded := _decoded_patch(corpus, change, path):
                patches = [*(each for each in patches if each.path != path), decoded]
            else:
                leaking.add(path)
    corpus.withhold(leaking)
    weights = {file.path: WEIGHTS[file.role] for file in corpus.files}
    return sorted(
        (each for each in patches if each.path not in corpus.withheld),
        key=lambda each: -weights.get(each.path, WEIGHTS[role_of(each.path, 0, False)]),
    )


def _is_shown_decoded(corpus: Corpus, sides: list[GitEntry]) -> bool:
    snapshot = corpus.source.snapshot
    if not all(side.is_file and snapshot.size(side) <= snapshot.max_file_bytes for side in sides):
        return False
    document = read_document(sides[-1].path, snapshot.content(sides[-1]))
    return document is not None and document.note is not None


def _decoded_patch(corpus: Corpus, change: FileChange, path: str) -> FileDiff | None:
    """None if either side leaks."""
    texts, names, note = [], [], None
    for prefix, entry in (("a", change.old), ("b", change.new)):
        document, leaks = read_scanned(corpus.source, entry) if entry else (None, ())
        if corpus.judge.withholds(path, leaks):
            return None
        note = document.note if document else note
        texts.append(document.text.encode() if document else b"")
        names.append(f"{prefix}/{show(entry.path)}" if entry else "/dev/null")
    header = f"diff {show(path)} ({note})\n--- {names[0]}\n+++ {names[1]}\n"
    return FileDiff(path, header.encode() + hunks_between(*texts))

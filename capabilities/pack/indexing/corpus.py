"""The files that a call may show, each with its digest. Only a blob that is new gets read."""

from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from ..counting.cache import cache_for
from ..git.repository import GitEntry
from ..leaks.scanner import Leak
from ..leaks.secret_files import names_secrets
from ..outlining.grammars import extension_of
from ..selection.waivers import LeakJudge
from ..source.opening import Source
from .digests import VERSION, Digest, digest_document
from .documents import NOTEBOOK, Document, read_document
from .roles import FileRole, is_translation, role_of

_MOST_BYTES_A_TERM = 16


class IndexedFile(Struct, frozen=True, gc=False):
    path: str
    entry: GitEntry
    digest: Digest
    role: FileRole


@dataclass
class Corpus:
    source: Source
    judge: LeakJudge
    files: list[IndexedFile] = field(default_factory=list)
    withheld: set[str] = field(default_factory=set)
    too_large: list[str] = field(default_factory=list)
    _documents: dict[str, Document | None] = field(default_factory=dict)

    def open(self, file: IndexedFile) -> Document | None:
        """None if it is withheld after all: what goes out is always scanned afresh."""
        if file.path not in self._documents:
            document, leaks = read_scanned(self.source, file.entry)
            if self.judge.withholds(file.path, leaks):
                document = None
                self.withheld.add(file.path)
            self._documents[file.path] = document
        return self._documents[file.path]

    def withhold(self, paths: set[str]) -> None:
        self.withheld |= paths
        self.files = [file for file in self.files if file.path not in paths]


def index_files(source: Source, entries: list[GitEntry], *, translations: bool) -> Corpus:
    """Without `translations`, those are scanned but get no terms: they hold most of the words."""
    corpus = Corpus(source, LeakJudge(source))
    judge, most = corpus.judge, source.snapshot.max_file_bytes
    suspect = _suspect_names(source, entries)
    corpus.withheld |= {path for path in suspect if judge.withholds(path, ())}
    entries = [entry for entry in entries if entry.path not in corpus.withheld]
    skimmed = set() if translations else {e.path for e in entries if is_translation(e.path)}
    known = _digests(source, [entry for entry in entries if entry.path not in suspect], skimmed)
    for entry in entries:
        # What only a waiver lets through is read at each call, and never kept.
        digest = known.get(entry.path) or _digest(source, entry, waived=True)
        if digest.size > most:
            corpus.too_large.append(entry.path)
        elif digest.leaks and judge.withholds(entry.path, digest.leaks):
            corpus.withheld.add(entry.path)
        elif digest.is_text:
            digest = _digest(source, entry, waived=True) if digest.leaks else digest
            role = role_of(entry.path, digest.size, digest.generated)
            corpus.files.append(IndexedFile(entry.path, entry, digest, role))
    return corpus


def read_scanned(source: Source, entry: GitEntry) -> tuple[Document | None, tuple[Leak, ...]]:
    """A blob's document, and the leaks that would block it."""
    content = source.snapshot.content(entry)
    document = read_document(entry.path, content)
    if document is None:
        return None, ()
    leaks = source.scanner.scan(content)
    if document.note is not None:
        leaks += source.scanner.scan(document.text.encode())
    return document, tuple(leak for leak in leaks if leak.blocks)


def _suspect_names(source: Source, entries: list[GitEntry]) -> set[str]:
    """The paths that hold a credential, or say that their file does."""
    paths, mask = [entry.path for entry in entries], source.scanner.mask
    listing = "\n".join(paths)
    leaking = [] if mask(listing) == listing else [path for path in paths if mask(path) != path]
    return {*leaking, *filter(names_secrets, paths)}


def _digests(source: Source, entries: list[GitEntry], skimmed: set[str]) -> dict[str, Digest]:
    """By path."""
    cache = cache_for(source.call)
    kind = f"digest{VERSION}:{source.scanner.fingerprint}"
    names = [(_record_name(entry, entry.path in skimmed), entry) for entry in entries]
    known = cache.get_many(kind, (name for name, _ in names), Digest)
    missing = {name: entry for name, entry in names if name not in known}
    learnt: dict[str, Digest] = {}
    try:
        # On one thread: counting terms holds the GIL, and two that pass it about take longer.
        for done, (name, entry) in enumerate(missing.items(), 1):
            source.call.check_cancelled()
            digest = known[name] = _digest(source, entry, skim=entry.path in skimmed)
            # One that was too large to read says nothing of the blob under another limit.
            if digest.size <= source.snapshot.max_file_bytes:
                learnt[name] = digest
            source.call.progress(done, len(missing), "indexing")
    finally:
        # After a timeout, the next call goes on from here.
        cache.put_many(kind, learnt)
    return {entry.path: known[name] for name, entry in names}


def _record_name(entry: GitEntry, is_skimmed: bool) -> str:
    """One blob may be a notebook under one name, and plain JSON under another."""
    name = f"{entry.oid}:{NOTEBOOK}" if extension_of(entry.path) == NOTEBOOK else entry.oid
    return f"{name}:skimmed" if is_skimmed else name


def _digest(source: Source, entry: GitEntry, *, waived: bool = False, skim: bool = False) -> Digest:
    """The terms of a file that leaks are taken only under a waiver."""
    size = source.snapshot.size(entry)
    if size > source.snapshot.max_file_bytes:
        return Digest(size)
    document, leaks = read_scanned(source, entry)
    if document is None or (leaks and not waived):
        return Digest(size, document is not None, leaks)
    if skim:
        return Digest(size, is_text=True, length=size // _MOST_BYTES_A_TERM)
    return replace(digest_document(document, size), leaks=leaks)

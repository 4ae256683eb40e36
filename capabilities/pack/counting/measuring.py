"""Counting and scanning: each blob once, on every core, and never twice if the cache has it."""

import hashlib
import threading

from msgspec import Struct
from msgspec.structs import replace

from majordomus.text import Tokenizer

from ..formats import markdown
from ..formats.content import NotText, as_text
from ..git.repository import GitEntry
from ..git.snapshot import Snapshot
from ..leaks.scanner import Leak
from ..source.opening import Source
from .cache import cache_for
from .last_run import LastRun
from .workers import for_each

_BATCH = 64
_KEPT_BYTES = 40 * 1024 * 1024


class Facts(Struct, frozen=True, array_like=True, gc=False):
    """What is true of a blob under any path."""

    size: int
    # What it is, if it is not text.
    binary: str | None = None
    counted: bool = False
    tokens: int = 0
    # Its block's tokens after the opening, which is the only part that depends on the path.
    body_tokens: int = 0
    fence: int = 0
    open_ended: bool = False
    # The fingerprint of the rules that found `leaks`.
    scanned_with: str = ""
    leaks: tuple[Leak, ...] = ()


class Contents:
    """Blobs for a call that reads each twice. It keeps the first ones, up to a bound."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._kept: dict[str, bytes] = {}
        self._room = _KEPT_BYTES
        self._lock = threading.Lock()

    def keep(self, oid: str, content: bytes) -> None:
        with self._lock:
            if len(content) <= self._room:
                self._room -= len(content)
                self._kept[oid] = content

    def read(self, entry: GitEntry) -> bytes:
        content = self._kept.get(entry.oid)
        return self._snapshot.content(entry) if content is None else content


def measure_blobs(
    source: Source, carried: list[GitEntry], excluded: list[GitEntry], contents: Contents | None
) -> dict[str, Facts]:
    """Facts by blob id. Of an excluded blob, only whether it is binary.

    With `contents`, the bytes are about to be given out, so no remembered scan is trusted.
    """
    last_run = LastRun(source.request, source.call)
    with last_run.turn():
        return _measure(source, last_run, carried, excluded, contents)


def _measure(
    source: Source,
    last_run: LastRun,
    carried: list[GitEntry],
    excluded: list[GitEntry],
    contents: Contents | None,
) -> dict[str, Facts]:
    snapshot, call, scanner = source.snapshot, source.call, source.scanner
    cache, kind = cache_for(call), f"blob:{source.tokenizer.fingerprint}"
    needed = {entry.oid: entry for entry in carried}
    entries = {entry.oid: entry for entry in excluded} | needed
    last = last_run.recall(kind, Facts)
    recalled = last | cache.get_many(kind, entries.keys() - last.keys(), Facts)
    # A remembered blob may be absent from this clone, and no answer may depend on the cache.
    known = {
        oid: recalled[oid]
        for oid, entry in entries.items()
        if oid in recalled and snapshot.has_content(entry)
    }
    learnt: dict[str, Facts] = {}
    too_large: dict[str, Facts] = {}

    def is_enough(oid: str) -> bool:
        facts = known.get(oid)
        if facts is None or facts.size > snapshot.max_file_bytes:
            return False
        if facts.binary or oid not in needed:
            return True
        return facts.scanned_with == scanner.fingerprint and contents is None

    missing = [entry for oid, entry in entries.items() if not is_enough(oid)]

    def measure(entry: GitEntry) -> None:
        oid = entry.oid
        if oid in needed or snapshot.has_content(entry):
            size = snapshot.size(entry)
            if size > snapshot.max_file_bytes:
                too_large[oid] = Facts(size)
            elif oid in needed:
                content = snapshot.content(entry)
                learnt[oid] = measure_content(source, content, known.get(oid))
                if contents is not None and not learnt[oid].binary:
                    contents.keep(oid, content)
            else:
                learnt[oid] = Facts(size, _binary_kind(snapshot.content(entry)))

    try:
        for_each(missing, measure, call, "counting and scanning")
    finally:
        # After a timeout, the next call goes on from here.
        cache.put_many(kind, {oid: new for oid, new in learnt.items() if new != known.get(oid)})
    known |= learnt
    if known != last:
        last_run.remember(kind, known)
    return known | too_large


def measure_content(source: Source, content: bytes, known: Facts | None = None) -> Facts:
    if known is None or not known.counted:
        try:
            known = _count(content, source.tokenizer)
        except NotText as kind:
            return Facts(len(content), str(kind))
    return replace(
        known, scanned_with=source.scanner.fingerprint, leaks=source.scanner.scan(content)
    )


def count_texts(source: Source, texts: list[str]) -> list[int]:
    """Counts of headings and the like. Remembering them spares a warm plan the tokenizer."""
    cache, kind = cache_for(source.call), f"texts:{source.tokenizer.fingerprint}"
    batches = [texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)]
    names = [hashlib.sha256("\0".join(batch).encode()).hexdigest() for batch in batches]
    counts = cache.get_many(kind, names, list[int])
    learnt = {
        name: [source.tokenizer.count(text) for text in batch]
        for name, batch in zip(names, batches, strict=True)
        if name not in counts
    }
    cache.put_many(kind, learnt)
    counts |= learnt
    return [count for name in names for count in counts[name]]


def _count(content: bytes, tokenizer: Tokenizer) -> Facts:
    text = as_text(content)
    tokens = tokenizer.count(text)
    fence, open_ended = markdown.fence_length(content), markdown.is_open_ended(content)
    return Facts(
        size=len(content),
        counted=True,
        tokens=tokens,
        body_tokens=markdown.count_body(
            text, tokens, markdown.closing(fence, open_ended), tokenizer
        ),
        fence=fence,
        open_ended=open_ended,
    )


def _binary_kind(content: bytes) -> str | None:
    try:
        as_text(content)
    except NotText as kind:
        return str(kind)
    return None

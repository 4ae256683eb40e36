"""A vocabulary that counts, and how one is found by its name."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..._call.current import CURRENT_CALL
from ..._config.sections import TokenizerSettings
from ..._errors import InvalidInput, Refused, unknown
from . import engines
from .families import BUNDLED, TOKENIZER, tokenizer_for_model
from .windows import Encode, count_in_windows

if TYPE_CHECKING:
    from ..._registry import Registry

_FILES_KEPT = 16


class Tokenizer:
    """A vocabulary, loaded at its first count. Get one from `find_tokenizer`.

    `fingerprint` differs wherever counts may, so it can be part of a cache's key.
    """

    def __init__(self, name: str, fingerprint: str, load: Callable[[], Encode]) -> None:
        self.name = name
        self.fingerprint = fingerprint
        self._load = load
        self._loaded: tuple[Encode, int] | None = None
        self._lock = threading.Lock()

    def count(self, text: str) -> int:
        """As `count_tokens` does."""
        encode, template = self._loaded or self._load_once()
        has_seams = self.fingerprint == TOKENIZER
        try:
            return count_in_windows(encode, text, has_seams=has_seams) - template
        except UnicodeEncodeError:
            return self.count(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))

    def recount(self, text: str) -> int:
        """The same count from an independent engine, where there is one: tiktoken's, for
        `o200k_base`."""
        return (_REFERENCE if self.fingerprint == TOKENIZER else self).count(text)

    def preload(self) -> None:
        """Start to load it on another thread, for a caller with other work before it counts."""
        if self._loaded is None:
            with suppress(RuntimeError):  # no thread can be started
                threading.Thread(target=self._try_to_load).start()

    def _try_to_load(self) -> None:
        with suppress(Refused):  # the first count will say so
            self._load_once()

    def _load_once(self) -> tuple[Encode, int]:
        with self._lock:
            if self._loaded is None:
                encode = self._load()
                # What a `tokenizer.json` puts around every text, such as `<s>`, is not the text's.
                self._loaded = encode, len(encode(""))
            return self._loaded


_BUNDLED = {name: Tokenizer(name, name, partial(engines.load_bundled, name)) for name in BUNDLED}
_REFERENCE = Tokenizer(TOKENIZER, TOKENIZER, engines.load_reference)


def count_tokens(text: str, tokenizer: str | Tokenizer | None = None) -> int:
    """The exact tokens of `text`, in `o200k_base` unless `tokenizer` names another vocabulary.

    It is counted as plain text: `<|endoftext|>` is not special, and a lone surrogate is U+FFFD.
    In a handler, it raises `Unavailable` once the call's time is up or its caller has left.
    """
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = find_tokenizer(tokenizer)
    return tokenizer.count(text)


def find_tokenizer(name: str | None = None, registry: Registry | None = None) -> Tokenizer:
    """A bundled vocabulary, or one of the setting `tokenizers.files`; with no name, `o200k_base`.

    The settings are those of `registry`, else of the running call's. An unknown name raises
    `InvalidInput`, which lists the known ones.
    """
    if name is None or name in _BUNDLED:
        return _BUNDLED[name or TOKENIZER]
    files = _operators_files(registry)
    if name not in files:
        remedy = "name one of those, or add a tokenizer.json to the setting tokenizers.files"
        if vocabulary := tokenizer_for_model(name):
            remedy = f"the vocabulary of that model is {vocabulary}"
        detail = unknown("tokenizer", name, [*files, *BUNDLED])
        raise InvalidInput(detail, field="tokenizer", remedy=remedy)
    try:
        status = files[name].stat()
        return _from_file(name, files[name], (status.st_mtime_ns, status.st_size))
    except OSError as error:
        raise _unusable(name, error.strerror) from None


def _operators_files(registry: Registry | None) -> Mapping[str, Path]:
    if registry is None and (call := CURRENT_CALL.get()) is not None:
        registry = call.registry
    section = registry.runtime.settings.get("tokenizers") if registry is not None else None
    return section.files if isinstance(section, TokenizerSettings) else {}


@lru_cache(maxsize=_FILES_KEPT)
def _from_file(name: str, file: Path, _version: object) -> Tokenizer:
    import hashlib

    content = file.read_bytes()

    def load() -> Encode:
        try:
            return engines.load_json(content)
        except ValueError as error:
            raise _unusable(name, str(error)) from None

    return Tokenizer(name, hashlib.sha256(content).hexdigest(), load)


def _unusable(name: str, reason: str | None) -> Refused:
    return Refused(
        f"the file of the tokenizer {name!r} cannot be used: {reason}",
        remedy=f"make the setting tokenizers.files.{name} name a model's tokenizer.json",
    )

"""Without a question: the files that the rest of the repository leans on."""

import math
from collections import Counter
from dataclasses import dataclass

from ..indexing.corpus import IndexedFile
from ..indexing.digests import key_of, plain_name, unpack_keys
from ..indexing.roles import WEIGHTS, FileRole
from ..outlining.grammars import language_of
from .files import stem_of

_ENTRY_POINTS = {"main", "__main__", "app", "cli", "index", "lib", "__init__", "server", "program"}
_ENTRY_POINT = 1.5
# Past this many terms, more code makes a file no more central.
_SUBSTANTIAL = 1500


@dataclass(frozen=True)
class CentralFile:
    file: IndexedFile
    # Roughly how many files import it.
    importers: float


def rank_by_centrality(files: list[IndexedFile]) -> list[CentralFile]:
    """Source first. Within a role: what is imported most, holds most, and lies nearest the top."""
    code = [file for file in files if file.role is FileRole.SOURCE]
    imports: Counter[int] = Counter()
    definers: Counter[int] = Counter()
    for file in code:
        imports.update(unpack_keys(file.digest.imported))
        definers.update(unpack_keys(file.digest.defined))
    namesakes = Counter(_import_name(file) for file in code)

    def importers(file: IndexedFile) -> float:
        if file.role is not FileRole.SOURCE:
            return 0
        name = _import_name(file)
        defined = [key for key in unpack_keys(file.digest.defined) if definers[key] == 1]
        # A name that it defines may be another library's too, so those count for less.
        by_names = math.sqrt(sum(imports[key] for key in defined))
        return max(imports[key_of(name)] / namesakes[name], by_names)

    ranked = [CentralFile(file, importers(file)) for file in files]
    return sorted(ranked, key=lambda each: (-WEIGHTS[each.file.role], -_score(each)))


def _score(central: CentralFile) -> float:
    path = central.file.path
    depth = path.count("/")
    substance = math.sqrt(min(central.file.digest.length, _SUBSTANTIAL) / _SUBSTANTIAL)
    is_entry = depth <= 2 and path.rpartition("/")[2].partition(".")[0].lower() in _ENTRY_POINTS
    standing = 1 + math.log2(1 + central.importers) + _ENTRY_POINT * is_entry
    return standing * substance / (1 + depth / 4)


def _import_name(file: IndexedFile) -> str:
    """Go imports a folder, and other languages a file."""
    if language_of(file.path) == "go" and "/" in file.path:
        return plain_name(file.path.split("/")[-2])
    return stem_of(file.path)

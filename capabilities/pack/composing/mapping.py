"""The map: the repository's folders and files by name, the weightiest folders first."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..indexing.corpus import IndexedFile
from ..indexing.roles import WEIGHTS
from ..paths.names import show
from .draft import Draft, Materials

_TITLE = "Map of the repository"
# A line may name one file, and one folder, for each this many tokens of the map.
_TOKENS_A_NAME = 40
_FEWEST_NAMES = 8
_TIMES_AT_THE_TOP = 2
# A folder of source outweighs one with many times as many other files.
_WEIGHTS = {role: weight**4 for role, weight in WEIGHTS.items()}


@dataclass
class _Folder:
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    count: int = 0
    weight: float = 0


class RepositoryMap:
    def __init__(self, materials: Materials, files: list[IndexedFile]) -> None:
        """`files` come the best first, and a folder that cannot name all names the best."""
        self._materials = materials
        self._frame_cost = materials.count(materials.frame.aside("map", _TITLE, ""))
        self._folders: dict[str, _Folder] = defaultdict(_Folder)
        for file in files:
            path, _, name = file.path.rpartition("/")
            folder = self._folders[path]
            folder.files.append(name)
            folder.count += 1
            folder.weight += 0 if path.startswith(".") else _WEIGHTS[file.role]
        # A folder's path is longer than that of the one above it, so it is summed up before.
        pending = sorted((-len(path), path) for path in self._folders)
        while pending and (path := heapq.heappop(pending)[1]):
            above = path.rpartition("/")[0]
            if above not in self._folders:
                heapq.heappush(pending, (-len(above), above))
            parent, folder = self._folders[above], self._folders[path]
            parent.folders.append(path)
            parent.count += folder.count
            parent.weight += folder.weight

    def cost(self, most: int) -> int:
        lines = self._lines(most)
        return self._frame_cost + sum(map(self._materials.count, lines)) if lines else 0

    def add_to(self, draft: Draft, most: int) -> None:
        most = min(most, draft.left)
        draft.add_aside("map", _TITLE, self._lines(most), most)

    def _lines(self, most: int) -> list[str]:
        """A line for each folder, in the order of their paths. All of them whole, if they fit."""
        for most_names in (self._folders[""].count, max(_FEWEST_NAMES, most // _TOKENS_A_NAME)):
            room, chosen = most - self._frame_cost, []
            for path, line in self._by_weight(most_names):
                room -= self._materials.count(line)
                if room < 0:
                    break
                chosen.append((path.split("/"), line))
            else:
                break
        return [line for _, line in sorted(chosen)]

    def _by_weight(self, most_names: int) -> Iterator[tuple[str, str]]:
        pending = [(0.0, "")]
        while pending:
            path = heapq.heappop(pending)[1]
            folder, most = self._folders[path], most_names * (1 if path else _TIMES_AT_THE_TOP)
            below = sorted(map(self._end_of_chain, folder.folders), key=self._order)
            names = [
                f"{show(each.removeprefix(path).lstrip('/'))}/ ({self._folders[each].count})"
                for each in sorted(below[:most])
            ]
            names += map(show, sorted(folder.files[:most]))
            more = len(below) + len(folder.files) - len(names)
            names += [f"and {more} more"] if more else []
            yield path, self._materials.mask(f"{show(path) or '.'}/: {', '.join(names)}\n")
            for each in below:
                heapq.heappush(pending, self._order(each))

    def _order(self, path: str) -> tuple[float, str]:
        return -self._folders[path].weight, path

    def _end_of_chain(self, path: str) -> str:
        """`src/main/java/com/shop` is one step, if nothing else is on the way."""
        while not (folder := self._folders[path]).files and len(folder.folders) == 1:
            path = folder.folders[0]
        return path

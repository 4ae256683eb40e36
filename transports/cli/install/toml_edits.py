"""Setting one value in TOML, with its comments and its layout kept."""

import tomllib
from collections.abc import Sequence
from typing import Any


class TomlText:
    def __init__(self, text: str) -> None:
        self.text = text
        self.value = tomllib.loads(text, parse_float=str)  # as a float, nan would differ from nan

    def with_value(self, path: Sequence[str], value: Any) -> str:
        import tomlkit

        table: Any
        table = document = tomlkit.parse(self.text)
        for depth, key in enumerate(path[:-1], 1):
            if key not in table:
                for inner in reversed(path[depth:]):
                    value = {inner: value}
                break
            table = table[key]
        else:
            key = path[-1]
        table[key] = value
        return tomlkit.dumps(document)

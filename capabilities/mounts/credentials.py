"""A mount's secrets: read from the environment, sent to its upstream, and shown to nobody."""

import json
import os
from typing import Any
from urllib.parse import quote

from majordomus import Unavailable

from .spec import REFERENCE, MountSpec, shown_variable

# A shorter value is a switch or a placeholder, and would match ordinary words.
_SHORTEST_SECRET = 6
_MASK = "[secret]"


class MountSecrets:
    """Raises `Unavailable` if a variable is not set."""

    def __init__(self, spec: MountSpec) -> None:
        self._forms: set[str] = set()
        self.env = {name: self._expand(value) for name, value in spec.env.items()}
        self.headers = {name.lower(): self._expand(each) for name, each in spec.headers.items()}
        if spec.token_env and spec.command:
            self.env[spec.token_env] = self._read(spec.token_env)
        elif spec.token_env:
            self.headers["authorization"] = f"Bearer {self._read(spec.token_env)}"
        for name, value in self.headers.items():
            if not (value.isascii() and value.isprintable()):
                raise Unavailable(f"the header {name} would hold more than printable ASCII")

    def mask(self, value: Any) -> Any:
        """A text or a JSON value that the upstream wrote, without the secrets that it echoes."""
        if isinstance(value, str):
            for form in sorted(self._forms, key=len, reverse=True):
                value = value.replace(form, _MASK)
        elif self._forms and isinstance(value, dict):
            return {self.mask(key): self.mask(item) for key, item in value.items()}
        elif self._forms and isinstance(value, list):
            return [self.mask(item) for item in value]
        return value

    def _expand(self, text: str) -> str:
        return REFERENCE.sub(lambda found: self._read(found[1]), text)

    def _read(self, variable: str) -> str:
        if not (value := os.environ.get(variable, "").strip()):
            shown = shown_variable(variable) or "that it names"
            state = "empty" if variable in os.environ else "not set"
            raise Unavailable(f"the environment variable {shown} is {state}")
        if len(value) >= _SHORTEST_SECRET:
            self._forms |= {value, quote(value, safe=""), json.dumps(value)[1:-1]}
            self._forms |= {each for each in value.split() if len(each) >= 2 * _SHORTEST_SECRET}
        return value

"""Asking the upstream for a model's window. Each server publishes it in a place of its own."""

import asyncio
import re
from typing import Any, NamedTuple

from ..web.endpoint import WebRequest
from .apis import Api
from .errors import UpstreamError
from .objects import encode, member_at, positive, read_leniently
from .upstream import Upstream

_SECONDS = 5
_NO_SUCH_ROUTE = (400, 404, 405, 501)
# Where an entry of `GET /models` has it.
_IN_ENTRY = (
    ("max_model_len",),  # vLLM
    ("meta", "n_ctx"),  # llama.cpp; its `n_ctx_train` is not what it serves
    ("context_length",),  # OpenRouter
    ("max_input_tokens",),  # Anthropic
)


class Published(NamedTuple):
    """Unless it `is_final`, a later question may get a better answer."""

    tokens: int | None
    is_final: bool


class Discovery:
    """The questions about one model, with the credentials of the request that named it."""

    def __init__(self, upstream: Upstream, incoming: WebRequest, api: Api, model: str) -> None:
        self._upstream = upstream
        self._incoming = incoming
        self._api = api
        self._model = model
        self._was_answered = True

    async def window(self) -> Published:
        try:
            async with asyncio.timeout(_SECONDS):
                if tokens := await self._listed() or await self._of_llama_cpp():
                    return Published(tokens, True)
                return await self._of_ollama()
        except (TimeoutError, UpstreamError):
            return Published(None, False)

    async def _listed(self) -> int | None:
        entries = _objects(member_at(await self._ask("/v1/models"), "data"))
        # A variant, such as OpenRouter's `:nitro`, is listed under its base.
        for name in (self._model, self._model.rpartition(":")[0]):
            for entry in entries:
                if entry.get("id") == name:
                    found = (positive(member_at(entry, *names)) for names in _IN_ENTRY)
                    return next(filter(None, found), None)
        return None

    async def _of_llama_cpp(self) -> int | None:
        """With one model, it answers to any name. With several, it would load the one named."""
        properties = await self._ask("/props", model=self._model, autoload="false")
        return positive(member_at(properties, "default_generation_settings", "n_ctx"))

    async def _of_ollama(self) -> Published:
        """It chooses a window as it loads a model, and cuts a longer prompt without an error."""
        for entry in _objects(member_at(await self._ask("/api/ps"), "models")):
            is_named = entry.get("name") in (self._model, f"{self._model}:latest")
            if is_named and (tokens := positive(entry.get("context_length"))):
                return Published(tokens, True)
        shown = await self._ask("/api/show", encode({"model": self._model}))
        parameters = str(member_at(shown, "parameters"))
        if match := re.search(r"^num_ctx\s+([1-9]\d{0,9})\b", parameters, re.MULTILINE):
            return Published(int(match[1]), True)
        facts = member_at(shown, "model_info")
        family = member_at(facts, "general.architecture")
        trained = positive(member_at(facts, f"{family}.context_length"))
        return Published(trained, self._was_answered and trained is None)

    async def _ask(self, path: str, body: bytes | None = None, **query: str) -> Any:
        status, data = await self._upstream.ask(self._incoming, self._api, path, body, **query)
        # Some hosts refuse every path that is not theirs, so only the API's own route tells.
        if path.startswith("/v1/") and status >= 400 and status not in _NO_SUCH_ROUTE:
            self._was_answered = False
        return read_leniently(data) if status == 200 else None


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []

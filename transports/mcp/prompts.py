"""`prompts/list` and `prompts/get`."""

import asyncio
from typing import Any

from majordomus import CapabilityError, NotFound
from majordomus.extend import Reply, unknown

from .calls import Calls
from .offers import Offers, visible
from .protocol import complete, only_page, protocol_error
from .results import prompt_result
from .tools import ServedTool


class Prompts:
    def __init__(self, offers: Offers, calls: Calls) -> None:
        self._prompts = offers.prompts
        self._calls = calls

    async def list(self, context: Any, params: Any) -> dict[str, Any]:
        prompts = visible(self._prompts, self._calls.origin(context).caller)
        return only_page(params, prompts=[_entry(*each) for each in prompts.items()])

    async def get(self, context: Any, params: Any) -> dict[str, Any]:
        origin = self._calls.origin(context, params)
        try:
            if (served := self._prompts.get(params.name)) is None:
                known = visible(self._prompts, origin.caller)
                raise NotFound(unknown("prompt", params.name, known))
            reply = await self._calls.run_with_texts(origin, served, params.arguments or {})
        except CapabilityError as error:
            raise protocol_error(error) from None
        if not isinstance(reply, Reply):
            return reply
        result = await asyncio.to_thread(prompt_result, reply)
        return complete(description=served.description, **result)


def _entry(name: str, served: ServedTool) -> dict[str, Any]:
    arguments = [
        {"name": field.name, "required": field.required, "description": field.description or None}
        for field in served.capability.input_shape.fields.values()
        if field.name not in served.from_headers
    ]
    about = {"title": served.capability.id, "description": served.description}
    return {"name": name, **about, "arguments": arguments}

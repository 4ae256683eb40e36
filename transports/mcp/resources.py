"""The lists of resources and of their templates, and `resources/read`."""

import asyncio
from typing import Any

from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from majordomus import CapabilityError, NotFound
from majordomus.extend import Reply, unknown

from .calls import Calls
from .offers import Offers, Served, visible
from .protocol import NOT_CACHED, complete, only_page, protocol_error
from .results import media_type_of, resource_result

# Up to 2025-11-25. Later revisions say INVALID_PARAMS.
_RESOURCE_NOT_FOUND = -32002


class Resources:
    def __init__(self, offers: Offers, calls: Calls) -> None:
        self._offers = offers
        self._calls = calls

    async def list_fixed(self, context: Any, params: Any) -> dict[str, Any]:
        return only_page(params, resources=self._entries(context, self._offers.resources, "uri"))

    async def list_templates(self, context: Any, params: Any) -> dict[str, Any]:
        entries = self._entries(context, self._offers.templates, "uriTemplate")
        return only_page(params, resourceTemplates=entries)

    async def read(self, context: Any, params: Any) -> dict[str, Any]:
        uri, origin = str(params.uri), self._calls.origin(context, params)
        served, texts = self._offers.resource_at(uri)
        try:
            if served is None:
                known = visible(self._offers.resources | self._offers.templates, origin.caller)
                raise NotFound(unknown("resource", uri, known))
            reply = await self._calls.run_with_texts(origin, served, texts)
        except NotFound as error:
            is_older = context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS
            code = _RESOURCE_NOT_FOUND if is_older else None
            raise protocol_error(error, code, uri=uri) from None
        except CapabilityError as error:
            raise protocol_error(error) from None
        if not isinstance(reply, Reply):
            return reply
        if served.gives_blocks:  # a file may have to be read
            return complete(**await asyncio.to_thread(resource_result, uri, reply), **NOT_CACHED)
        return complete(**resource_result(uri, reply), **NOT_CACHED)

    def _entries(self, context: Any, served: Served, key: str) -> list[dict[str, Any]]:
        return [
            {
                key: uri,
                "name": each.capability.id,
                "description": each.description,
                "mimeType": media_type_of(each.capability.output_shape),
            }
            for uri, each in visible(served, self._calls.origin(context).caller).items()
        ]

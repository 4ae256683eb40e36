"""An OpenAI-compatible gateway, which `serve` answers when the setting `gateway.upstream` is set."""

from typing import Annotated

import msgspec

from majordomus._marks import Secret


class GatewaySettings(msgspec.Struct, frozen=True):
    upstream: str | None = None
    capability: str | None = None
    api_key: Annotated[str | None, Secret] = None

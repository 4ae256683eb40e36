"""The short way for a plain tool call over HTTP, in the revisions up to 2025-11-25.

For each such request the SDK's session manager builds a transport, five streams and as many
tasks. `serve_one` is the SDK's own driver for one request and one answer, which it uses for
2026-07-28; it checks parameters and result alike, without all that. Whatever is not a
well-formed call with a plain answer is left to the session manager.
"""

from collections.abc import Mapping
from typing import Any, Literal, NoReturn

import msgspec
from mcp.server.connection import Connection
from mcp.server.lowlevel import Server
from mcp.server.runner import serve_one
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.jsonrpc_dispatcher import handler_exception_to_error_data
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from ..http.exchange import JSON, Exchange
from .envelopes import RequestId


class ToolCall(msgspec.Struct, forbid_unknown_fields=True):
    jsonrpc: Literal["2.0"]
    id: RequestId
    method: Literal["tools/call"]
    params: dict[str, Any]


_decode = msgspec.json.Decoder(ToolCall).decode


def plain_call(exchange: Exchange) -> ToolCall | None:
    if exchange.header("mcp-protocol-version") not in HANDSHAKE_PROTOCOL_VERSIONS:
        return None
    if JSON not in (exchange.header("accept") or ""):
        return None
    try:
        return _decode(exchange.content)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


async def answer_call(server: Server[Any], call: ToolCall, exchange: Exchange) -> None:
    version = exchange.header("mcp-protocol-version") or ""
    connection = Connection.from_envelope(version, None, None)
    context: Any = _OneAnswer(call.id, exchange)
    try:
        result = await serve_one(
            server, context, call.method, call.params, connection=connection, lifespan_state={}
        )
        outcome = {"result": result}
    except Exception as failure:
        if (error := handler_exception_to_error_data(failure)) is None:
            raise
        outcome = {"error": error.model_dump(mode="json", by_alias=True, exclude_unset=True)}
    body = msgspec.json.encode({"jsonrpc": call.jsonrpc, "id": call.id, **outcome})
    await exchange.respond(200, body, JSON)


class _OneAnswer:
    """The SDK's `DispatchContext`, for a request whose answer has room for nothing else."""

    transport = TransportContext(kind="streamable-http", can_send_request=False)
    can_send_request = False

    def __init__(self, request_id: RequestId, exchange: Exchange) -> None:
        self.request_id = request_id
        self.message_metadata = ServerMessageMetadata(request_context=exchange)

    async def send_raw_request(self, method: str, *_: Any) -> NoReturn:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: Mapping[str, Any] | None, *_: Any) -> None:
        """A notification has nowhere to go."""

    async def progress(self, *_: Any) -> None:
        """Nobody asked for it."""

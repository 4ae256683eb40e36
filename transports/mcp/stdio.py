"""`majordomus mcp`: the server on standard input and output."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from time import monotonic
from typing import TYPE_CHECKING, Any

from majordomus import Refused, Registry, RegistryError
from majordomus.extend import LOCAL_USER, long_lived

from .envelopes import Envelope, read_envelope
from .listing import listing_faults
from .pipes import LineReader, Writer, open_writer
from .refusals import may_be_too_deep, refuse_long, refuse_unreadable

if TYPE_CHECKING:
    from .server import McpServer

# After the input ends: how long a request that reached no handler may take to be answered.
_PATIENCE_SECONDS = 2.0


def serve_stdio(registry: Registry) -> None:
    if "mcp" not in registry.transports:
        raise Refused("the transport mcp is switched off", remedy="add it to `transports`")
    if faults := list(listing_faults(registry)):
        raise RegistryError(faults)
    wire_in, wire_out = _take_standard_streams()
    with long_lived():
        from .calls import CallOrigin
        from .server import McpServer

    server = McpServer(registry, lambda _: CallOrigin(LOCAL_USER))
    try:
        from uvloop import new_event_loop
    except ImportError:
        from asyncio import new_event_loop  # type: ignore[assignment]
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        runner.run(_serve(registry, server, wire_in, wire_out))


def _take_standard_streams() -> tuple[int, int]:
    """From here on, what a handler or its children print or read is not the protocol's."""
    sys.stdout.flush()
    wires = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return wires


async def _serve(registry: Registry, server: "McpServer", wire_in: int, wire_out: int) -> None:
    from mcp.server.stdio import stdio_server

    most = registry.runtime.settings["limits"].body_bytes
    writer = await open_writer(wire_out)
    wire: Any = _Wire(LineReader(wire_in, most), writer, server, most)
    async with registry, stdio_server(wire, wire) as (incoming, outgoing):
        await server.sdk.run(incoming, outgoing, server.sdk.create_initialization_options())
    await writer.close()


class _Wire:
    """The SDK's two files. It drops the replies under way when its input ends, so the input
    ends here only once every request has been answered."""

    def __init__(self, reader: LineReader, writer: Writer, server: "McpServer", most: int) -> None:
        self._reader = reader
        self._writer = writer
        self._server = server
        self._most = most
        self._unanswered: set[int | str | None] = set()

    async def __aiter__(self) -> AsyncIterator[str]:
        while (line := await self._reader.next()) is not None:
            if len(line) > self._most:
                self._writer.write(refuse_long(line, self._most) + b"\n")
            elif line := line.removeprefix(b"\xef\xbb\xbf").strip():
                message = read_envelope(line)
                is_suspect = message.method is None or may_be_too_deep(line)
                if is_suspect and (refusal := refuse_unreadable(line)):
                    self._writer.write(refusal + b"\n")
                else:
                    self._note(message)
                    yield line.decode(errors="replace")
        deadline = monotonic() + _PATIENCE_SECONDS
        while self._unanswered and monotonic() < deadline and not self._writer.is_broken:
            await asyncio.sleep(0.005)
            if self._server.calls.under_way:
                deadline = monotonic() + _PATIENCE_SECONDS

    async def write(self, text: str) -> None:
        data = text.encode()
        self._writer.write(data)
        self._unanswered.discard(read_envelope(data).answers)

    async def flush(self) -> None:
        """`write` holds nothing back."""

    def _note(self, message: Envelope) -> None:
        if message.opens is not None:
            self._unanswered.add(message.opens)
        self._unanswered.discard(message.cancels)

"""Lines to and from a descriptor, on the event loop itself.

The SDK's own files take three thread hops for each call, which is half of its time. A loop
cannot watch a regular file, nor anything on Windows, so those are read on a thread.
"""

import asyncio
import os
import stat
import sys
import threading
from contextlib import suppress

_CHUNK = 256 * 1024


class LineReader:
    """A line over `most` bytes is given cut short, but still over `most`."""

    def __init__(self, descriptor: int, most: int) -> None:
        self._descriptor = descriptor
        self._most = most
        self._partial = bytearray()
        self._lines: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        if _is_watchable(descriptor):
            self._loop.add_reader(descriptor, self._read_ready)
        else:
            threading.Thread(target=self._read_all, daemon=True).start()

    async def next(self) -> bytes | None:
        """None at the end."""
        return await self._lines.get()

    def _read_ready(self) -> None:
        with suppress(BlockingIOError):
            chunk = self._read()
            if not chunk:
                self._loop.remove_reader(self._descriptor)
            self._split(chunk)

    def _read_all(self) -> None:
        chunk = b"start"
        with suppress(RuntimeError):  # the loop has closed
            while chunk:
                chunk = self._read()
                self._loop.call_soon_threadsafe(self._split, chunk)

    def _read(self) -> bytes:
        try:
            return os.read(self._descriptor, _CHUNK)
        except BlockingIOError:
            raise
        except OSError:
            return b""

    def _split(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n") if chunk else (b"", b"")
        for end in ends:
            self._lines.put_nowait(bytes(self._partial) + end)
            self._partial.clear()
        if len(self._partial) <= self._most:
            self._partial += rest
        if not chunk:
            self._lines.put_nowait(None)


class Writer(asyncio.Protocol):
    """On a pipe it buffers, so a client that writes all before it reads cannot block us."""

    def __init__(self, descriptor: int) -> None:
        self.is_broken = False
        self.file = open(descriptor, "wb", buffering=0)  # noqa: SIM115
        self._pipe: asyncio.WriteTransport | None = None
        self._closed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._pipe = transport  # type: ignore[assignment]

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_broken = True
        self._closed.set()

    def write(self, data: bytes) -> None:
        if self._pipe is None:
            self._write_all(data)
        elif not self._pipe.is_closing():
            self._pipe.write(data)

    async def close(self) -> None:
        if self._pipe is not None:
            self._pipe.close()
            await self._closed.wait()

    def _write_all(self, data: bytes) -> None:
        try:
            while data:
                data = data[self.file.write(data) :]
        except OSError:
            self.is_broken = True


async def open_writer(descriptor: int) -> Writer:
    writer = Writer(descriptor)
    # Where standard error shares the pipe, making it non-blocking would break every print.
    if _is_watchable(descriptor) and not os.path.sameopenfile(descriptor, 2):
        await asyncio.get_running_loop().connect_write_pipe(lambda: writer, writer.file)
    return writer


def _is_watchable(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))

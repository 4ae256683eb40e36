"""FastMCP's proxy, on stdio, in front of the command or the URL that the arguments give.

With KEEP_SESSION set, it has one client that stays connected, which is its quickest form.
"""

import asyncio
import os
import sys

from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def main(first, *rest):
    target = first if first.startswith("http") else StdioTransport(first, list(rest))
    if not os.environ.get("KEEP_SESSION"):
        await create_proxy(target).run_async(show_banner=False)
        return
    async with Client(target) as client:
        await create_proxy(client).run_async(show_banner=False)


asyncio.run(main(*sys.argv[1:]))

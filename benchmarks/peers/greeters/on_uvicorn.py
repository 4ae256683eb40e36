"""Serve a peer's app factory (MODULE:NAME) on uvloop and httptools, with no access log."""

import socket
import sys

import uvicorn

listener = socket.create_server(("127.0.0.1", 0))
print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
config = uvicorn.Config(
    sys.argv[1],
    factory=True,
    loop="uvloop",
    http="httptools",
    access_log=False,
    log_level="warning",
)
uvicorn.Server(config).run(sockets=[listener])

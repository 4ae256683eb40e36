"""`serve --reload`: what it watches, and what answers while the code does not load."""

import logging
import sys
from pathlib import Path
from typing import Any

from majordomus import Registry, RegistryError, Unavailable
from majordomus.extend import Loader

from . import PROBLEM
from .problems import problem_body


def watched(registry: Registry) -> dict[str, Any]:
    """uvicorn's options for the registry file, and for the Python files near it and its modules."""
    file = Loader.of(registry).file
    assert file is not None
    folders = {file.parent}
    for home in {each.module.home for each in registry.capabilities.values()}:
        top = home.partition(".")[0]
        source = getattr(sys.modules.get(top), "__file__", None)
        source = source or getattr(sys.modules.get(home), "__file__", None)
        if source and top != "majordomus" and "site-packages" not in source:
            folders.add(Path(source).parent)
    return {
        "reload": True,
        "reload_dirs": [str(each) for each in folders],
        "reload_includes": [file.name],
    }


def faulty_app(error: RegistryError) -> Any:
    """Without it, requests would wait on the socket until the next save. It knows no tokens, so
    the faults stay in the log."""
    logging.getLogger("majordomus").error("%s", error)
    remedy = "mend what the server's log names, and save"
    body = problem_body(Unavailable("the registry does not load", remedy=remedy), 503)

    async def app(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            for stage in ("startup", "shutdown"):
                await receive()
                await send({"type": f"lifespan.{stage}.complete"})
            return
        headers = [(b"content-type", PROBLEM.encode()), (b"retry-after", b"1")]
        await send({"type": "http.response.start", "status": 503, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return app

"""The entry point of the `majordomus` command, and of a project's own."""

import gc
import os
from importlib import import_module
from typing import NoReturn

_COMMAND_LINE = "majordomus.transports.cli.program"


def main(registry: str | os.PathLike[str] | None = None) -> NoReturn:
    """Run the command line. With a `registry` file, the command serves it and bears its name."""
    # Loading makes many objects and no garbage. The command line turns the collector on again
    # once the registry is there.
    gc.disable()
    status = import_module(_COMMAND_LINE).run(registry)
    gc.freeze()  # or Python would go through them all once more as it exits
    raise SystemExit(status)

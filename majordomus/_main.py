"""The entry point of the `majordomus` command, and of a project's own."""

import os
from importlib import import_module
from typing import NoReturn

_COMMAND_LINE = "majordomus.transports.cli.program"


def main(registry: str | os.PathLike[str] | None = None) -> NoReturn:
    """Run the command line. With a `registry` file, the command serves it and bears its name."""
    raise SystemExit(import_module(_COMMAND_LINE).run(registry))

"""`install CLIENT`: this registry, as an entry in the configuration of an MCP client."""

from pathlib import Path

import click

from ..streams import print_note, print_result
from ..workspace import Workspace

INSTALL = "install"
_CLIENTS = ("claude-desktop", "claude-code", "cursor", "vscode", "codex")


def install_command(workspace: Workspace) -> click.Command:
    @click.command(INSTALL)
    @click.argument("client", type=click.Choice(_CLIENTS, case_sensitive=False))
    @click.option("--name", help="The entry's name. [default: the registry's]")
    @click.option("--project", is_flag=True, help="Use the project's file, and not your own.")
    @click.option("--file", type=click.Path(path_type=Path), help="Use this file.")
    @click.option("--print", "prints", is_flag=True, help="Print the entry, and change no file.")
    def install(
        client: str, name: str | None, project: bool, file: Path | None, prints: bool
    ) -> None:
        """Add this registry to an MCP client's configuration.

        The entry starts `mcp` with the -C, --registry and --set that are given here. All else in
        the file stays as it is.
        """
        from .clients import CLIENTS
        from .config_file import update_file
        from .entry import entry_for, needed_variables

        if project and file:
            raise click.UsageError("give --project or --file, not both")
        registry, chosen = workspace.checked_registry(), CLIENTS[client]
        name = name or registry.name
        entry = chosen.entry(entry_for(workspace, registry))
        if prints:
            print_result(chosen.add("", name, entry))
        else:
            path = file or (chosen.project_file(registry.root) if project else chosen.user_file())
            chosen.check_file(path)
            if update_file(path, lambda text: chosen.add(text, name, entry)):
                print_note(f"{path} now has {name!r}, for {registry.root}. Restart {chosen.title}.")
            else:
                print_note(f"{path} has {name!r} already.")
        if variables := ", ".join(needed_variables(registry)):
            print_note(f"The mounts need {variables}, which the entry's `env` must give.")

    return install

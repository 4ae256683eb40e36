"""The commands that are not capabilities: they start a server, or come before a registry."""

from pathlib import Path

import click
import msgspec

from .streams import print_note, print_result
from .workspace import Workspace

_TOKEN_PREFIX = "mjd_"


def builtin_command(name: str, workspace: Workspace) -> click.Command:
    return {"serve": _serve, "mcp": _mcp, "init": _init, "auth": _auth}[name](workspace)


def _serve(workspace: Workspace) -> click.Command:
    @click.command()
    @click.option("--host", default="127.0.0.1", show_default=True, help="The address to bind.")
    @click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=8000,
        show_default=True,
        help="0 takes any that is free.",
    )
    @click.option("--workers", type=click.IntRange(min=1), default=1, help="Processes to run.")
    @click.option(
        "--allow-anonymous", is_flag=True, help="Serve an address beyond loopback with no token."
    )
    @click.option(
        "--reload", is_flag=True, help="Start again when the code or the registry changes."
    )
    @click.option("--attached", is_flag=True, hidden=True)
    def serve(
        host: str, port: int, workers: int, allow_anonymous: bool, reload: bool, attached: bool
    ) -> None:
        """Serve HTTP, MCP at /mcp, and the cockpit at /."""
        registry = workspace.checked_registry()
        from ..web import server

        if attached:
            server.stop_when_input_ends()
        server.serve(registry, host, port, workers, open_access=allow_anonymous, reload=reload)

    return serve


def _mcp(workspace: Workspace) -> click.Command:
    @click.command()
    def mcp() -> None:
        """Serve MCP on standard input and output."""
        registry = workspace.checked_registry()
        from ..mcp.stdio import serve_stdio

        serve_stdio(registry)

    return mcp


def _init(_: Workspace) -> click.Command:
    @click.command()
    @click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
    @click.option("--name", help="The name of its package and command. [default: the folder's]")
    def init(folder: Path, name: str | None) -> None:
        """Write a small project with a command of its own."""
        from .scaffold import write_project

        print_result(write_project(folder, name))

    return init


def _auth(_: Workspace) -> click.Command:
    @click.group()
    def auth() -> None:
        """Make tokens for `serve`."""

    @auth.command()
    @click.argument("name")
    @click.option(
        "--capability", "capabilities", multiple=True, help="An id or pattern it may use."
    )
    @click.option("--tag", "tags", multiple=True, help="A tag whose capabilities it may use.")
    @click.option("--repo", "repos", multiple=True, help="A repository that it may use.")
    @click.option("--scope", "scopes", multiple=True, help="A scope that it holds.")
    @click.option("--json", "as_json", is_flag=True, help="Print the token and its entry as JSON.")
    def token(name: str, as_json: bool, **rights: tuple[str, ...]) -> None:
        """Make a token, and the entry for registry.yaml that holds its hash.

        With no --capability and no --tag it may use every capability, and with no --repo every
        repository. The token is shown once, and stored nowhere.
        """
        import secrets

        from majordomus.extend import token_digest

        secret = _TOKEN_PREFIX + secrets.token_urlsafe(32)
        entry = {"name": name, "sha256": token_digest(secret)}
        entry |= {right: values for right, values in rights.items() if values}  # type: ignore[misc]
        if as_json:
            print_result(msgspec.json.encode({"token": secret, "entry": entry}) + b"\n")
            return
        print_result(secret)
        members = [f"{key}: {msgspec.json.encode(entry[key]).decode()}" for key in entry]
        print_note(
            "\nGive that token to its caller: it is shown only once. Add this to registry.yaml:\n\n"
            "settings:\n  auth:\n    tokens:\n      - " + "\n        ".join(members)
        )

    return auth

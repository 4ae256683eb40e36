"""Where each client keeps its MCP servers, and in what form."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_config_path

from majordomus import Conflict, InvalidInput

from .json_edits import JsonText
from .toml_edits import TomlText


class ClientConfig(NamedTuple):
    title: str
    user_file: Callable[[], Path]
    in_project: str | None
    section: str = "mcpServers"
    read: Callable[[str], JsonText | TomlText] = JsonText
    states_type: bool = True

    def project_file(self, root: Path) -> Path:
        if self.in_project is None:
            raise InvalidInput(f"{self.title} has no project's file", remedy="leave --project out")
        return root / self.in_project

    def check_file(self, path: Path) -> None:
        """The entry would be written there without a fault, and never be read."""
        if self.section == "servers" and path.name == "settings.json":
            remedy = "name the mcp.json beside it"
            raise InvalidInput(f"{self.title} keeps its servers in mcp.json", remedy=remedy)

    def entry(self, command: dict[str, Any]) -> dict[str, Any]:
        return {"type": "stdio", **command} if self.states_type else command

    def add(self, text: str, name: str, entry: dict[str, Any]) -> str:
        """An entry of that name keeps its other keys, such as `env`. Raises `ValueError`."""
        if not re.fullmatch("[A-Za-z0-9_-]+", name):
            raise InvalidInput("an entry's name is letters, digits, - and _", field="name")
        document = self.read(text)
        servers = document.value.get(self.section, {})
        if not isinstance(servers, dict) or not isinstance(servers.get(name, {}), dict):
            raise ValueError(f"{self.section} must give each server's settings by its name")
        before = servers.get(name, {})
        if "url" in before:
            remedy = "remove it, or choose another name with --name"
            raise Conflict(f"{self.title} has a server {name!r} at a URL", remedy=remedy)
        wanted = document.value | {self.section: servers | {name: before | entry}}
        for key, value in entry.items():
            if before.get(key) != value:
                document = self.read(document.with_value((self.section, name, key), value))
        if document.value != wanted:
            raise ValueError("its layout does not let an entry be added without other changes")
        return document.text


def _commented(text: str) -> JsonText:
    return JsonText(text, has_comments=True)


def _of_app(app: str, file: str) -> Callable[[], Path]:
    return lambda: user_config_path(app, appauthor=False, roaming=True) / file


def _under(variable: str, folder: str, file: str) -> Callable[[], Path]:
    return lambda: Path(os.environ.get(variable) or Path.home() / folder, file)


CLIENTS = {
    "claude-desktop": ClientConfig(
        "Claude Desktop", _of_app("Claude", "claude_desktop_config.json"), None, states_type=False
    ),
    "claude-code": ClientConfig(
        "Claude Code", _under("CLAUDE_CONFIG_DIR", "", ".claude.json"), ".mcp.json"
    ),
    "cursor": ClientConfig(
        "Cursor", lambda: Path.home() / ".cursor/mcp.json", ".cursor/mcp.json", read=_commented
    ),
    "vscode": ClientConfig(
        "VS Code", _of_app("Code", "User/mcp.json"), ".vscode/mcp.json", "servers", _commented
    ),
    "codex": ClientConfig(
        "Codex",
        _under("CODEX_HOME", ".codex", "config.toml"),
        ".codex/config.toml",
        "mcp_servers",
        TomlText,
        states_type=False,
    ),
}

"""A repository's URL, and git's commands that talk to it."""

import os
import queue
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from majordomus import InvalidInput

from ..errors import SourceNotFound
from ..inputs import PackCall
from ..paths.names import show
from .command import start_git

_SCHEMES = ("https", "http", "ssh", "git", "file")
_URL = re.compile(r"(?P<scheme>[a-z]+)://(?:(?P<login>[^/]*)@)?(?P<host>[^/]*)(?P<path>/.*)")
_HOST = re.compile(r"(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(?::[0-9]+)?")
_SCP_FORM = re.compile(r"\w[\w.-]*@\w[\w.-]*:[^:@-][^@]*")
_PROGRESS = re.compile(r"(?:remote: )?([A-Za-z ]+): +\d+% \((\d+)/(\d+)\)")
_POLL_SECONDS = 0.1
_MOST_LINES_TOLD = 3

_OPTIONS = (
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "fetch.unpackLimit=1"),
    # A server that stops sending is given up on.
    *("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60"),
)
# How this user's git reaches servers.
_INHERITED = ("GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_ASKPASS")
# The login goes through the environment, so it is on no command line and in no file.
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$REMOTE_USER" "$REMOTE_PASSWORD"; }; f'


class Unreachable(SourceNotFound):
    """The server does not answer, or does not give the repository."""


@dataclass(frozen=True)
class Remote:
    # Without a credential, so it may be shown.
    url: str
    origin: str = ""
    login: tuple[str, str] | None = field(default=None, repr=False)

    def run(self, folder: Path, call: PackCall, *arguments: str) -> bytes:
        """Git's output. Its progress is the call's, and it ends when the call does."""
        options, environment = self._access()
        # The cache may lie in a repository, whose configuration has no say here.
        environment["GIT_CEILING_DIRECTORIES"] = str(folder.parent)
        with tempfile.TemporaryFile() as output:
            process = start_git(
                folder,
                *options,
                *arguments,
                output=output,
                errors=subprocess.PIPE,
                environment=environment,
                detached=True,
            )
            with process:
                try:
                    said = _follow(process, call)
                except BaseException:
                    _stop(process)
                    raise
            output.seek(0)
            if process.returncode == 0:
                return output.read()
        raise Unreachable(
            self._hidden(f"{self.url} cannot be cloned: {show(said)}"),
            field="repo",
            remedy="check the URL, and that `git ls-remote` reaches it without asking anything",
        )

    def _access(self) -> tuple[list[str], dict[str, str]]:
        environment = {key: os.environ[key] for key in os.environ if key.startswith(_INHERITED)}
        environment |= {"GIT_ALLOW_PROTOCOL": ":".join(_SCHEMES), "GIT_TERMINAL_PROMPT": "0"}
        options = list(_OPTIONS)
        if self.login:
            environment |= {"REMOTE_USER": self.login[0], "REMOTE_PASSWORD": self.login[1]}
            # The user's own helpers would store it, and no other host gets it after a redirect.
            options += [
                "-c",
                "credential.helper=",
                "-c",
                f"credential.{self.origin}.helper={_HELPER}",
            ]
        return options, environment

    def _hidden(self, text: str) -> str:
        """A server may repeat the login in what it says. A lone user's name is a token."""
        secret = self.login and (self.login[1] or self.login[0])
        if not secret:
            return text
        return text.replace(show(secret), "[hidden]").replace(secret, "[hidden]")


def parse_remote(text: str) -> Remote:
    text = text.strip()
    if _SCP_FORM.fullmatch(text) and text.isprintable():
        return Remote(text)
    url = _URL.fullmatch(text)
    if url is None or url["scheme"] not in _SCHEMES or not text.isprintable():
        raise _bad_url(
            "is no git URL", "write https://HOST/PATH, ssh://, git://, file:// or git@HOST:PATH"
        )
    scheme, login, host, path = url.groups()
    if scheme == "file" and login is None:
        return Remote(f"file://{host}{path}")
    if not _HOST.fullmatch(host) or "@" in path:
        raise _bad_url("has no valid host", "in a password or a path, write / as %2F and @ as %40")
    if "?" in path or "#" in path:
        raise _bad_url("has a ? or a #", "give the repository's own URL, and a branch as `ref`")
    user, _, password = (login or "").partition(":")
    origin = f"{scheme}://{user}@{host}" if scheme == "ssh" and user else f"{scheme}://{host}"
    if not unquote(user + password).isprintable():
        raise _bad_url("has a control character in its login", "take it out")
    is_http = scheme.startswith("http")
    credential = (unquote(user), unquote(password)) if login and is_http else None
    return Remote(origin + (path.rstrip("/") or "/"), origin, credential)


def _bad_url(problem: str, remedy: str) -> InvalidInput:
    return InvalidInput(f"the repository's address {problem}", field="repo", remedy=remedy)


def _follow(process: subprocess.Popen[bytes], call: PackCall) -> str:
    """Report git's progress until it ends, and return the last that it said besides."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    threading.Thread(target=_read_lines, args=(process, lines.put), daemon=True).start()
    said: list[str] = []
    while True:
        call.check_cancelled()
        with suppress(queue.Empty):
            line = lines.get(timeout=_POLL_SECONDS)
            if line is None:
                return " ".join(said)
            if step := _PROGRESS.match(line):
                call.progress(int(step[2]), int(step[3]), f"cloning: {step[1].lower()}")
            elif line:
                said = [*said, line.removeprefix("fatal: ")][-_MOST_LINES_TOLD:]


def _read_lines(process: subprocess.Popen[bytes], put: Callable[[str | None], None]) -> None:
    assert process.stderr is not None
    # As text, a line also ends at the carriage return with which git redraws its progress.
    try:
        with open(os.dup(process.stderr.fileno()), encoding="utf-8", errors="replace") as stream:
            for line in stream:
                put(line.strip())
    finally:
        put(None)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Git's helpers too. On this signal git takes its lock files away."""
    with suppress(ProcessLookupError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGTERM)
        else:
            process.terminate()

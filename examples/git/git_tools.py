"""Twelve git tools for the current folder: majordomus --registry git_tools.py mcp"""

import subprocess
from typing import Annotated, Literal

from pydantic import Field

from majordomus import Module, Refused

tools = Module("git")

Count = Annotated[int, Field(ge=0)]
Ref = Annotated[str, Field(pattern="^[^-]", description="A branch, a tag or a commit.")]


def git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], input="", capture_output=True, errors="replace")
    if done.returncode:
        raise Refused(done.stderr or done.stdout)
    return done.stdout + done.stderr


@tools.query(mcp="git_status")
def git_status() -> str:
    """Show the state of the working tree."""
    return git("status", "--short", "--branch")


@tools.query(mcp="git_diff_unstaged")
def git_diff_unstaged(context_lines: Count = 3) -> str:
    """Show the changes that are not staged."""
    return git("diff", f"--unified={context_lines}")


@tools.query(mcp="git_diff_staged")
def git_diff_staged(context_lines: Count = 3) -> str:
    """Show the changes that the next commit will hold."""
    return git("diff", "--cached", f"--unified={context_lines}")


@tools.query(mcp="git_diff")
def git_diff(target: Ref, context_lines: Count = 3) -> str:
    """Compare the working tree with a branch or a commit."""
    return git("diff", f"--unified={context_lines}", target, "--")


@tools.query(mcp="git_log")
def git_log(max_count: Count = 10, since: str | None = None) -> str:
    """List commits, the newest first.

    Args:
        since: A date, or a phrase such as "2 weeks ago".
    """
    return git("log", f"--max-count={max_count}", *([f"--since={since}"] if since else []))


@tools.query(mcp="git_show")
def git_show(revision: Ref) -> str:
    """Show a commit, with its changes."""
    return git("show", revision, "--")


@tools.query(mcp="git_branch")
def git_branch(kind: Literal["local", "remote", "all"] = "local") -> str:
    """List branches."""
    return git("branch", {"local": "--list", "remote": "--remotes", "all": "--all"}[kind])


@tools.command(mcp="git_add")
def git_add(files: list[str]) -> str:
    """Stage files."""
    return git("add", "--verbose", "--", *files)


@tools.command(mcp="git_reset")
def git_reset() -> str:
    """Unstage every change."""
    return git("reset")


@tools.command(mcp="git_commit")
def git_commit(message: str) -> str:
    """Commit what is staged."""
    return git("commit", f"--message={message}")


@tools.command(mcp="git_create_branch")
def git_create_branch(name: Ref, base: Ref = "HEAD") -> str:
    """Start a branch."""
    return git("branch", name, base)


@tools.command(mcp="git_checkout")
def git_checkout(name: Ref) -> str:
    """Switch to a branch."""
    return git("switch", name)

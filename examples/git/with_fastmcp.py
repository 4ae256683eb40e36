"""The same twelve tools in FastMCP: fastmcp run with_fastmcp.py"""

import subprocess
from typing import Annotated, Literal

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from pydantic import Field

mcp = FastMCP("git")

Count = Annotated[int, Field(ge=0)]
Ref = Annotated[str, Field(pattern="^[^-]", description="A branch, a tag or a commit.")]


def git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], input="", capture_output=True, errors="replace")
    if done.returncode:
        raise ToolError(done.stderr or done.stdout)
    return done.stdout + done.stderr


@mcp.tool(annotations={"readOnlyHint": True})
def git_status() -> str:
    """Show the state of the working tree."""
    return git("status", "--short", "--branch")


@mcp.tool(annotations={"readOnlyHint": True})
def git_diff_unstaged(context_lines: Count = 3) -> str:
    """Show the changes that are not staged."""
    return git("diff", f"--unified={context_lines}")


@mcp.tool(annotations={"readOnlyHint": True})
def git_diff_staged(context_lines: Count = 3) -> str:
    """Show the changes that the next commit will hold."""
    return git("diff", "--cached", f"--unified={context_lines}")


@mcp.tool(annotations={"readOnlyHint": True})
def git_diff(target: Ref, context_lines: Count = 3) -> str:
    """Compare the working tree with a branch or a commit."""
    return git("diff", f"--unified={context_lines}", target, "--")


@mcp.tool(annotations={"readOnlyHint": True})
def git_log(max_count: Count = 10, since: str | None = None) -> str:
    """List commits, the newest first.

    Args:
        since: A date, or a phrase such as "2 weeks ago".
    """
    return git("log", f"--max-count={max_count}", *([f"--since={since}"] if since else []))


@mcp.tool(annotations={"readOnlyHint": True})
def git_show(revision: Ref) -> str:
    """Show a commit, with its changes."""
    return git("show", revision, "--")


@mcp.tool(annotations={"readOnlyHint": True})
def git_branch(kind: Literal["local", "remote", "all"] = "local") -> str:
    """List branches."""
    return git("branch", {"local": "--list", "remote": "--remotes", "all": "--all"}[kind])


@mcp.tool
def git_add(files: list[str]) -> str:
    """Stage files."""
    return git("add", "--verbose", "--", *files)


@mcp.tool
def git_reset() -> str:
    """Unstage every change."""
    return git("reset")


@mcp.tool
def git_commit(message: str) -> str:
    """Commit what is staged."""
    return git("commit", f"--message={message}")


@mcp.tool
def git_create_branch(name: Ref, base: Ref = "HEAD") -> str:
    """Start a branch."""
    return git("branch", name, base)


@mcp.tool
def git_checkout(name: Ref) -> str:
    """Switch to a branch."""
    return git("switch", name)

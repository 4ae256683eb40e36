"""The trivial capability in FastMCP. As a script it serves on stdio."""

from fastmcp import FastMCP
from pydantic import BaseModel

server = FastMCP("hello")


class Greeting(BaseModel):
    text: str


@server.tool
async def greet(name: str, times: int = 1) -> Greeting:
    """Greet someone."""
    return Greeting(text=f"Hello, {name}! " * times)


@server.tool
def greet_sync(name: str, times: int = 1) -> Greeting:
    """Greet someone."""
    return Greeting(text=f"Hello, {name}! " * times)


def stateless():
    """As majordomus serves MCP: no session, and an answer may stream its progress."""
    return server.http_app(stateless_http=True)


def with_sessions():
    """FastMCP's default."""
    return server.http_app()


def with_sessions_and_json():
    """It cannot report progress."""
    return server.http_app(json_response=True)


if __name__ == "__main__":
    server.run(show_banner=False)

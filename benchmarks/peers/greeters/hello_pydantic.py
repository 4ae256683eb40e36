"""The trivial capability with pydantic models, as the peers have it."""

from pydantic import BaseModel

from majordomus import Module

hello = Module("hello")


class GreetInput(BaseModel):
    name: str
    times: int = 1


class Greeting(BaseModel):
    text: str


@hello.query(http="GET /greet", mcp="greet")
async def greet(request: GreetInput) -> Greeting:
    """Greet someone."""
    return Greeting(text=f"Hello, {request.name}! " * request.times)


@hello.query(http="POST /greet")
async def greet_posted(request: GreetInput) -> Greeting:
    """Greet someone."""
    return Greeting(text=f"Hello, {request.name}! " * request.times)


@hello.query(cli="greet", mcp="greet_sync")
def greet_sync(request: GreetInput) -> Greeting:
    """Greet someone."""
    return Greeting(text=f"Hello, {request.name}! " * request.times)

from typing import Annotated

import msgspec
from majordomus import Module, Positional
from msgspec import Meta

hello = Module("hello", description="Greetings.")


class GreetInput(msgspec.Struct):
    name: Annotated[str, Positional, Meta(description="Who to greet.")]
    times: Annotated[int, Meta(ge=1, le=10, description="How often.")] = 1


class Greeting(msgspec.Struct):
    text: Annotated[str, Meta(description="The greeting.")]


@hello.query(http=True, cli=True, mcp=True, cases={"once": GreetInput(name="world")})
def greet(request: GreetInput) -> Greeting:
    """Greet someone."""
    return Greeting(text=" ".join([f"Hello, {request.name}!"] * request.times))

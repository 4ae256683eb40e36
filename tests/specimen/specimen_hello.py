import msgspec

from majordomus import CallContext, Module

hello = Module("hello")


class GreetInput(msgspec.Struct):
    name: str
    times: int = 1


class Greeting(msgspec.Struct):
    text: str


@hello.query(http=True, cli=True, mcp=True, cases={"once": GreetInput(name="world")})
def greet(request: GreetInput, call: CallContext) -> Greeting:
    """Greet someone."""
    return Greeting(text=f"Hello, {request.name}! " * request.times)

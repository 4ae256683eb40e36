"""CROWD capabilities, each with its own types, route and tool. The last is the one called."""

import os

import msgspec

from majordomus import Module

crowd = Module("crowd")


def declare(name: str) -> None:
    request_type = msgspec.defstruct(f"{name}_input", [("name", str), ("times", int, 1)])
    greeting_type = msgspec.defstruct(f"{name}_output", [("text", str)])

    @crowd.query(name=name, http=f"GET /{name}", mcp=name)
    async def greet(request: request_type) -> greeting_type:
        """Greet someone."""
        return greeting_type(f"Hello, {request.name}! " * request.times)


for number in range(1, int(os.environ["CROWD"])):
    declare(f"greet_{number}")
declare("greet")

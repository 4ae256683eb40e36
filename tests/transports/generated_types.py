"""A module of 120 tools whose input and output types are drawn at random, with a fixed seed."""

import datetime
import decimal
import random
import uuid
from typing import Annotated, Any, Literal

import msgspec
import pydantic

from majordomus import File, Module

from ..every_type import Circle, Colour, Level, Link, Point, Rule, Square

generated = Module("generated")

# Python accepts them all; JavaScript under the flag `u` refuses most.
PATTERNS = ["^[a-z]+$", "(?P<a>x)", r"\Aa\Z", "(?i)a", r"a\-b", r"[\w\_]", "a{,3}", "a}", "a++"]
LEAVES = [
    *(str, int, float, bool, bytes, Any, uuid.UUID, decimal.Decimal, File, tuple[()]),
    *(datetime.datetime, datetime.date, datetime.time, datetime.timedelta),
    *(Colour, Level, Literal["a", 1], Point, Rule, Link, Circle | Square, set[int], int | str),
    *(Annotated[str, msgspec.Meta(pattern=each)] for each in PATTERNS),
]
draw = random.Random(1)


class Model(pydantic.BaseModel):
    at: tuple[int, str]
    code: str = pydantic.Field(pattern="(?P<a>x)")
    counts: dict[Annotated[str, pydantic.Field(pattern=r"\Aa")], int]


def any_type(depth):
    if depth == 0 or draw.random() < 0.25:
        return draw.choice(LEAVES)
    one, other = any_type(depth - 1), any_type(depth - 1)
    record = msgspec.defstruct("Record", [("pattern", one), ("items", other)])
    return draw.choice(
        [list[one], tuple[one, other], dict[str, one], dict[int, one], record, record | None]
    )


def declare(number, takes, gives):
    def handler(value):
        """A generated tool."""

    handler.__annotations__ = {"value": takes, "return": gives}
    generated.query(name=f"tool_{number}", mcp=True)(handler)


declare(0, Model, Model)
for number in range(1, 120):
    declare(number, list[any_type(2)], any_type(3))

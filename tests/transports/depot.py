"""A small service with every kind of result, REST answers and files."""

import hashlib
from typing import Annotated, Any

import msgspec
import pydantic

from majordomus import (
    CallContext,
    CapabilityError,
    Conflict,
    File,
    Header,
    Http,
    InputRequired,
    Module,
    NotFound,
    Positional,
    Tool,
)

depot = Module("depot")
ALL = {"http": True, "cli": True, "mcp": True}


class Item(msgspec.Struct):
    name: str
    id: int = 7


class Loose(pydantic.BaseModel, extra="allow"):
    a: int = 0


class Ignoring(pydantic.BaseModel):
    a: int = 0


class Unpaid(CapabilityError):
    code = "unpaid"
    status = 402


class NoItem(NotFound):
    code = "no_item"


@depot.query(**ALL, resource=True)
def text(value: str = "hi") -> str:
    """A string."""
    return value


@depot.query(**ALL, deprecated=True)
def items(count: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 1, h: bool = False) -> list[Item]:
    """A list."""
    return [Item(f"item {number}", number) for number in range(count)]


@depot.query(**ALL)
def anything(value: Any = None) -> Any:
    """Whatever it is given."""
    return value


@depot.query(**ALL)
def squares(count: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 1) -> dict[int, int]:
    """A map."""
    return {number: number**2 for number in range(count)}


@depot.query(mcp=True)
def typed(
    paths: list[str], most: int | None, note: str = "", item: Item | None = None
) -> list[Any]:
    """What the handler got."""
    return [paths, most, note, item]


@depot.query(mcp=True)
def place(at: tuple[float, str]) -> Annotated[str, msgspec.Meta(pattern="(?P<a>x)")]:
    """Types that some clients trip over."""
    return "x"


@depot.command(
    http=Http("POST /items", status=201, location="/items/{id}/{name}"),
    cli=True,
    mcp=Tool("add", title="Add an item", destructive=False, open_world=False),
)
def add(item: Item, call: CallContext) -> Item:
    """Add an item."""
    errors = {"taken": Conflict, "ask": InputRequired, "dear": Unpaid, "lost": NoItem}
    if item.name in errors:
        raise errors[item.name]("no")
    call.set_header("x-stock", "3")
    call.set_cookie("a", "1")
    call.set_cookie("b", "2")
    return item


@depot.command(http="PATCH /items/{id}", cli=True, mcp=True)
def update(id: int, item: Item, dry: bool = False) -> tuple[int, Item, bool]:
    """A model beside scalars."""
    return id, item, dry


class Window(msgspec.Struct):
    skip: int = 0
    tags: list[str] = []


@depot.query(http="GET /items/{id}/parts")
def parts(id: int, window: Window) -> tuple[int, Window]:
    """A model beside a scalar, where there is no body."""
    return id, window


@depot.command(http="PUT /items/{id}")
def replace(item: Item) -> Item:
    """A whole input with a field in the path."""
    return item


@depot.command(http=Http("DELETE /items/{id}", status=204), cli=True, mcp=True)
def remove(id: int) -> None:
    """No result."""


@depot.query(http="/pages/{path:path}", mcp=True)
def page(path: str) -> str:
    """The rest of the path."""
    return path


@depot.query(http="/pages/all/count")
def pages() -> int:
    """A neighbour of that route."""
    return 3


@depot.query(**ALL)
def me(user: Annotated[str, Header("x-user", only=True)] = "nobody") -> str:
    """Only the header."""
    return user


@depot.query(**ALL)
def loose(given: Loose) -> dict[str, Any]:
    """Unknown keys are allowed."""
    return given.model_dump()


@depot.query(**ALL)
def ignoring(given: Ignoring) -> dict[str, Any]:
    """Unknown keys are ignored."""
    return given.model_dump()


@depot.query(**ALL)
def copy(file: Annotated[File, Positional], name: str | None = None) -> File:
    """The file again."""
    return file if name is None else File(name, None, file.data)


@depot.query(**ALL)
def digests(files: list[File], extra: File | None = None, item: Item | None = None) -> list[str]:
    """Several files."""
    given = [*files, *filter(None, [extra])]
    named = [f"{each.name} {hashlib.md5(each.data).hexdigest()[:4]}" for each in given]
    return named + ([item.name] if item else [])


KEPT = {}


@depot.command(http=True)
def keep(file: File) -> None:
    """Hold a file beyond its request."""
    KEPT["file"] = file


@depot.query(http=True)
def kept() -> File | None:
    """The file that is held."""
    return KEPT.get("file")

"""A service with prompts, templates, completion, blocks, streams and questions."""

import enum
import itertools
from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec

from majordomus import CallContext, Content, File, Header, Module, NotFound

library = Module("library")
BOOKS = {1: "Emma", 2: "Ulysses"}
COVER = File("cover.png", "image/png", bytes(range(256)) * 400)


class Tone(enum.Enum):
    KIND = "kind"
    KEEN = "keen"
    HARSH = "harsh"


class Book(msgspec.Struct):
    id: int
    title: str


class Loan(msgspec.Struct):
    tone: Tone
    days: Annotated[int, msgspec.Meta(ge=1, description="For how long.")] = 7
    note: str | None = None
    also: list[Book] = []


@library.query
def ids(start: str, call: CallContext, tone: Tone = Tone.KIND) -> list[str]:
    return [f"{start}{id} {tone.value} {call.caller.name}" for id in BOOKS]


async def endless_words(start, arguments):
    return (f"{arguments.get('id')}{start}{number}" for number in itertools.count())


def topic_or_failure(start):
    if start:
        return {"t": "tea"}.get(start)
    raise ValueError("a password")


@library.query(prompt=True, complete={"id": ids, "words": endless_words}, cases={"emma": {"id": 1}})
def review(id: int, tone: Tone = Tone.KIND, words: tuple[str, ...] = (), long: bool = False) -> str:
    """Review a book.

    Args:
        id: The book's number.
    """
    return f"Review {book(id).title}: {tone.value} {list(words)}" + " at length" * 5000 * long


@library.query(prompt="dialogue", complete={"topic": topic_or_failure})
def dialogue(call: CallContext, topic: str = "") -> list[Content]:
    name = call.ask("Who speaks?", str)
    return [Content(file=COVER), Content(f"I am {name}.", role="assistant")]


@library.query(resource="books://{+path}")
def page(path: str) -> str:
    return f"page {path}"


@library.query(mcp="book", resource="books://{id}/card{?upper}")
def book(id: int, upper: bool = False) -> Book:
    if id not in BOOKS:
        raise NotFound(f"no book {id}")
    return Book(id, BOOKS[id].upper() if upper else BOOKS[id])


@library.query(resource="files://{kind}")
def scan(kind: Literal["text", "picture"]) -> File:
    return COVER if kind == "picture" else File("é.md", "text/markdown", "# é".encode())


@library.query(resource="books://raw")
def raw() -> bytes:
    return b"\xff\x00"


@library.query(mcp="show")
def show(blocks: list[Content]) -> list[Content]:
    return blocks


@library.query(mcp="illustrated")
def illustrated(words: int) -> list[Content]:
    return [Content(file=COVER), Content("word " * words), Content(file=COVER)]


@library.query(mcp="shelve")
def shelve(count: int | None = None, width: int = 1) -> Iterator[Book]:
    for number in itertools.islice(itertools.count(), count):
        yield Book(number, "x " * width)


@library.query(mcp="index")
def index(count: int) -> dict[str, dict[str, int] | list[int]]:
    return {"_meta": {"edition": 2}, "pages": list(range(count))}


@library.command(mcp="lend")
def lend(call: CallContext) -> Loan:
    return call.ask("On what terms?", Loan, key="terms")


@library.query(prompt="secret", resource="vault://{name}", scopes=["vault"])
def secret(name: Tone) -> str:
    return name.value


@library.query(prompt="welcome", resource="door://{name}", public=True)
def welcome(name: Tone, user: Annotated[str, Header("x-user", only=True)] = "nobody") -> str:
    return f"{name.value} {user}"

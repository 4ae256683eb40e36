"""A module that uses every supported type, in every place that a transport can put a field."""

import dataclasses
import datetime
import decimal
import enum
import time
import uuid
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from majordomus import (
    Cache,
    CallContext,
    Case,
    Header,
    Module,
    NotFound,
    Positional,
    Refused,
    Varies,
)

types = Module("types")

Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Double = Annotated[float, Meta(ge=-1e308, le=1e308)]


class Colour(enum.Enum):
    RED = "red"
    DARK_BLUE = "dark blue"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 10


@dataclasses.dataclass
class Point:
    x: float
    y: float = 0.0


class Circle(msgspec.Struct, tag="circle"):
    centre: Point
    radius: Annotated[float, Meta(gt=0)]


class Square(msgspec.Struct, tag="square"):
    side: Annotated[int, Meta(ge=1, le=100)]
    colour: Colour = Colour.RED


class Rule(msgspec.Struct):
    name: str = ""
    any_of: list["Rule"] = []


@dataclasses.dataclass
class Link:
    value: int
    next: "Link | None" = None


class Renamed(msgspec.Struct, rename="camel"):
    first_name: str = ""
    class_: str = msgspec.field(default="", name="class")


class Everything(msgspec.Struct):
    """One field of each kind."""

    text: Annotated[str, Meta(description="Any text.")] = ""
    count: Int64 = 0
    ratio: Double = 0.0
    flag: bool = True
    maybe: bool | None = None
    note: str | None = "x"
    either: int | str = 0
    colour: Colour = Colour.RED
    level: Level | None = None
    mode: Literal["fast", "1", "null"] = "fast"
    size: Literal[1, 2, 3] = 1
    code: Annotated[str, Meta(pattern="^[a-z]{2}-[0-9]+$", max_length=12)] = "aa-0"
    step: Annotated[int, Meta(gt=0, lt=100, multiple_of=5)] = 5
    moment: datetime.datetime | None = None
    day: datetime.date | None = None
    wait: datetime.timedelta | None = None
    key: uuid.UUID | None = None
    price: decimal.Decimal | None = None
    blob: bytes = b""
    ids: list[int] = msgspec.field(default_factory=lambda: [7])
    names: Annotated[list[str], Meta(max_length=3)] = []
    gaps: list[int | None] = []
    pair: tuple[int, str] = (0, "")
    ratios: tuple[float, ...] = ()
    labels: set[str] = set()
    colours: frozenset[Colour] = frozenset()
    scores: dict[str, float] = {}
    by_number: dict[int, list[str]] = {}
    point: Point | None = None
    shape: Circle | Square | None = None
    shapes: list[Circle | Square] = []
    rule: Rule | None = None
    link: Link | None = None
    renamed: Renamed | None = None
    max_tokens: int = msgspec.field(default=0, name="maxTokens")
    anything: Any = None
    json: str = ""
    input: str = ""
    help: bool = False


class Echo(msgspec.Struct):
    got: Everything
    python: dict[str, str]
    at: Annotated[int, Varies]


SAMPLE = Everything(
    text="héllo & goodbye",
    count=2**63 - 1,
    note=None,
    moment=datetime.datetime(2026, 1, 2, 3, 4, 5, tzinfo=datetime.UTC),
    day=datetime.date(2026, 1, 2),
    wait=datetime.timedelta(days=1, seconds=1.5),
    key=uuid.UUID(int=1),
    price=decimal.Decimal("12.50"),
    blob=b"\x00\xff",
    ids=[],
    labels={"b", "a"},
    by_number={1: ["one"]},
    shape=Circle(Point(1.5), 2.0),
    rule=Rule("a", [Rule("b", [Rule("c")])]),
    link=Link(1, Link(2)),
    renamed=Renamed("Ada", "first"),
    json="j",
    input="i",
    help=True,
)


def _echo(request):
    """The Python types show that the handler got a Decimal, say, and not its text."""
    fields = msgspec.structs.asdict(request)
    python = {name: type(value).__name__ for name, value in fields.items()}
    return Echo(request, python, time.monotonic_ns())


@types.query(http=True, cli=True, mcp=True, cases={"empty": Everything(), "full": SAMPLE})
def echo(request: Everything) -> Echo:
    """Give back an input that came in a query string."""
    return _echo(request)


@types.query(http="POST", cli=True, mcp=True, cases={"full": SAMPLE})
async def echo_body(request: Everything) -> Echo:
    """Give back an input that came in a body."""
    return _echo(request)


@dataclasses.dataclass
class Places:
    shelf: Annotated[str, Positional]
    row: Annotated[int, Positional]
    rest: Annotated[list[str], Positional] = dataclasses.field(default_factory=list)
    tenant: Annotated[str | None, Header("X-Tenant")] = None
    dry_run: Annotated[bool, Header("X-Dry-Run")] = False


@types.query(
    http="GET /api/v1/shelves/{shelf}/rows/{row}",
    cli="places",
    mcp="places",
    cases={"plain": Places("a", 1, ["b"], "acme"), "absent": Places("a", 404)},
    cache=Cache(max_entries=8, ttl=60),
)
def places(request: Places) -> Places:
    """Give back fields from a path, from headers and from positions."""
    if request.row == 404:
        raise NotFound("there is no such row", field="row")
    return request


@types.lifespan
def shared():
    yield {"colours": set(Colour)}


class Palette(msgspec.Struct):
    colours: set[Colour]


@types.query(http=True, cli=True, mcp=True, resource=True, cases={"all": None})
def palette(call: CallContext) -> Palette:
    """Take no input, and read the module's shared state."""
    return Palette(call.state["colours"])


@types.command(http="PUT", cli=True, mcp=True, cases={"square": Case(Square(2), repeatable=True)})
def paint(request: Square) -> Square:
    """A command whose input is a tagged struct."""
    if request.side == 13:
        raise Refused("13 is never painted", field="side")
    return request

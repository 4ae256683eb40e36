"""A user's own module, of which the cockpit knows nothing."""

import asyncio
import enum
from typing import Annotated

from msgspec import Meta, Struct

from majordomus import Cache, Case, Module, Refused, Waived

shop = Module("shop", description="A small shop.")
orders = []


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Address(Struct):
    city: str
    floor: Annotated[int, Meta(ge=0)] = 0


class Note(Struct):
    text: str
    replies: "list[Note]" = []


class Order(Struct):
    name: Annotated[str, Meta(description="Who orders, as in <b>bold</b>.")]
    count: int = 1
    price: float | None = None
    size: Size = Size.SMALL
    wrapped: bool = True
    toppings: list[str] = []
    coupon: str | None = "WELCOME"
    address: Address | None = None
    note: Note | None = None
    extras: dict[str, int] = {}


class Placed(Struct):
    placed: int


class Item(Struct):
    name: str
    stock: int
    shelf: int


class Stock(Struct):
    items: list[Item]
    warnings: list[str]


@shop.query(
    http="GET /api/v1/echo/{name}",
    cli=True,
    mcp=True,
    tags=["mirror"],
    cache=Cache(10, 60),
    cases={"plain": Order("Ada"), "bare": Order("Bo", wrapped=False, coupon=None)},
)
def echo(order: Order) -> Order:
    """Give the order back."""
    return order


@shop.command(http=True, cases={"one": Case(Order("Ada"))})
def place(order: Order) -> Placed:
    """Place an order."""
    if order.count > 9:
        findings = [{"code": "shop.stock", "message": "only 9 are left"}]
        raise Refused("too many", remedy="order fewer", data={"findings": findings})
    orders.append(order)
    return Placed(len(orders))


@shop.query(
    http=True,
    benchmark=Waived("it is a constant"),
    view=[
        {"kind": "bars", "items": "items", "label": "name", "value": "stock", "limit": "shelf"},
        {"kind": "bars", "items": "items", "label": "name", "value": "stok"},
    ],
)
def stock() -> Stock:
    """Count what is on the shelves."""
    return Stock([Item(f"item {number}", number, 25) for number in range(30)], ["count again"])


@shop.query(http=True, benchmark=Waived("it never ends"))
async def wait() -> Placed:
    """Wait for a customer who never comes."""
    await asyncio.Event().wait()


@shop.query(cli=True, cases={"plain": Order("Ada")})
def till(order: Order) -> Order:
    """Only at the counter."""
    return order

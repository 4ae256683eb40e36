"""The shop, on HTTP, MCP, the command line and the direct call."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from sqlalchemy import Engine, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from majordomus import CallContext, Caller, Conflict, File, Forbidden, Http, Module, NotFound, Use

from . import data
from .data import Account, Id, Item, ItemRow, NewItem, NewUser, Page, Paging, PhotoRow, UserRow


@dataclass
class Settings:
    database: Path = Path("shop.db")


items = Module("items", settings=Settings)


@items.lifespan
def lifespan(settings: Settings):
    engine = data.connect(settings.database)
    yield engine
    engine.dispose()


def session(call: CallContext):
    try:
        with Session(call.state) as db, db.begin():
            yield db
    except IntegrityError:
        raise Conflict("that name is taken") from None


Db = Annotated[Session, Use(session)]


@items.authenticator
def verify(token: str, settings: Settings, engine: Engine) -> Caller | None:
    with Session(engine) as db:
        name = db.scalar(select(UserRow.name).filter_by(token_digest=data.digest(token)))
    return Caller(name) if name else None


def any_item(id: Id, db: Db) -> ItemRow:
    if item := db.get(ItemRow, id):
        return item
    raise NotFound(f"there is no item {id}")


AnyItem = Annotated[ItemRow, Use(any_item)]


def own_item(item: AnyItem, call: CallContext) -> ItemRow:
    if item.owner != call.caller.name:
        raise Forbidden("only its owner may change an item")
    return item


OwnItem = Annotated[ItemRow, Use(own_item)]


@items.command(http=Http("POST /users", status=201), cli=True, public=True)
def sign_up(user: NewUser, db: Db) -> Account:
    """Open an account."""
    account = Account(name=user.name)
    db.add(UserRow(name=user.name, token_digest=data.digest(account.token)))
    return account


@items.query(http="GET /items", cli=True, mcp=True, public=True)
def browse(paging: Paging, db: Db) -> Page:
    """List the items, the oldest first."""
    query = select(ItemRow).where(ItemRow.id > paging.after).order_by(ItemRow.id)
    rows = db.scalars(query.limit(paging.limit + 1)).all()
    return Page(items=rows[: paging.limit], next=rows[-2].id if rows[paging.limit :] else None)


@items.command(http=Http("POST /items", status=201, location="/items/{id}"), cli=True, mcp=True)
def add(new: NewItem, db: Db, call: CallContext) -> Item:
    """Offer an item."""
    db.add(item := ItemRow(owner=call.caller.name, **new.model_dump()))
    db.flush()
    return item


@items.query(http="GET /items/{id}", cli=True, mcp=True, public=True)
def get(item: AnyItem) -> Item:
    """Show an item."""
    return item


@items.command(http="PUT /items/{id}", cli=True, mcp=True)
def update(item: OwnItem, new: NewItem) -> Item:
    """Change your item."""
    item.name, item.cents = new.name, new.cents
    return item


@items.command(http=Http("DELETE /items/{id}", status=204), cli=True, mcp=True)
def remove(item: OwnItem, db: Db) -> None:
    """Withdraw your item."""
    db.delete(item)


@items.command(http=Http("PUT /photos/{id}", status=204), cli=True, mcp=True)
def upload(item: OwnItem, photo: File) -> None:
    """Give your item a photo."""
    item.photo = PhotoRow(name=photo.name, media_type=photo.media_type, data=photo.data)


@items.query(http="GET /photos/{id}", cli=True, mcp=True, public=True)
def download(item: AnyItem) -> File:
    """Get an item's photo."""
    if item.photo is None:
        raise NotFound("that item has no photo")
    return File(item.photo.name, item.photo.media_type, item.photo.data)

"""The same shop in FastAPI, on HTTP."""

import os
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response, UploadFile
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from . import data
from .data import Account, Id, Item, ItemRow, NewItem, NewUser, Page, Paging, PhotoRow, UserRow


@asynccontextmanager
async def lifespan(app: FastAPI):
    engine = data.connect(Path(os.environ.get("SHOP_ITEMS_DATABASE", "shop.db")))
    yield {"engine": engine}
    engine.dispose()


app = FastAPI(title="shop", lifespan=lifespan)
app.add_middleware(
    CORSMiddleware,
    allow_origins=["http://localhost:5173"],
    allow_methods=["*"],
    allow_headers=["*"],
    expose_headers=["*"],
)


def session(request: Request):
    try:
        with Session(request.state.engine) as db, db.begin():
            yield db
    except IntegrityError:
        raise HTTPException(409, "that name is taken") from None


Db = Annotated[Session, Depends(session, scope="function")]


def verify(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())], db: Db) -> str:
    query = select(UserRow.name).filter_by(token_digest=data.digest(bearer.credentials))
    if name := db.scalar(query):
        return name
    raise HTTPException(401, "the token is not valid", {"WWW-Authenticate": "Bearer"})


User = Annotated[str, Depends(verify)]


def any_item(id: Id, db: Db) -> ItemRow:
    if item := db.get(ItemRow, id):
        return item
    raise HTTPException(404, f"there is no item {id}")


AnyItem = Annotated[ItemRow, Depends(any_item)]


def own_item(user: User, item: AnyItem) -> ItemRow:
    if item.owner != user:
        raise HTTPException(403, "only its owner may change an item")
    return item


OwnItem = Annotated[ItemRow, Depends(own_item)]


@app.post("/users", status_code=201)
def sign_up(user: NewUser, db: Db) -> Account:
    """Open an account."""
    account = Account(name=user.name)
    db.add(UserRow(name=user.name, token_digest=data.digest(account.token)))
    return account


@app.get("/items")
def browse(paging: Annotated[Paging, Query()], db: Db) -> Page:
    """List the items, the oldest first."""
    query = select(ItemRow).where(ItemRow.id > paging.after).order_by(ItemRow.id)
    rows = db.scalars(query.limit(paging.limit + 1)).all()
    return Page(items=rows[: paging.limit], next=rows[-2].id if rows[paging.limit :] else None)


@app.post("/items", status_code=201)
def add(new: NewItem, db: Db, user: User, response: Response) -> Item:
    """Offer an item."""
    db.add(item := ItemRow(owner=user, **new.model_dump()))
    db.flush()
    response.headers["Location"] = f"/items/{item.id}"
    return item


@app.get("/items/{id}")
def get(item: AnyItem) -> Item:
    """Show an item."""
    return item


@app.put("/items/{id}")
def update(item: OwnItem, new: NewItem) -> Item:
    """Change your item."""
    item.name, item.cents = new.name, new.cents
    return item


@app.delete("/items/{id}", status_code=204)
def remove(item: OwnItem, db: Db) -> None:
    """Withdraw your item."""
    db.delete(item)


@app.put("/photos/{id}", status_code=204)
def upload(item: OwnItem, photo: UploadFile) -> None:
    """Give your item a photo."""
    name, media_type = Path(photo.filename).name, photo.content_type or "application/octet-stream"
    item.photo = PhotoRow(name=name, media_type=media_type, data=photo.file.read())


@app.get("/photos/{id}")
def download(item: AnyItem) -> Response:
    """Get an item's photo."""
    if item.photo is None:
        raise HTTPException(404, "that item has no photo")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(item.photo.name)}"}
    return Response(item.photo.data, media_type=item.photo.media_type, headers=headers)

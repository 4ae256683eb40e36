"""What both services share: the tables, the models, and the tokens."""

import secrets
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import URL, Engine, ForeignKey, UniqueConstraint, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

Id = Annotated[int, Field(ge=1, lt=2**31)]
Name = Annotated[str, Field(min_length=1, max_length=80)]
Cents = Annotated[int, Field(ge=0, lt=2**31, strict=True)]


class Base(DeclarativeBase):
    pass


class UserRow(Base):
    __tablename__ = "users"
    name: Mapped[str] = mapped_column(primary_key=True)
    token_digest: Mapped[str] = mapped_column(unique=True)


class PhotoRow(Base):
    __tablename__ = "photos"
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    name: Mapped[str]
    media_type: Mapped[str]
    data: Mapped[bytes]


class ItemRow(Base):
    __tablename__ = "items"
    __table_args__ = (UniqueConstraint("owner", "name"), {"sqlite_autoincrement": True})
    id: Mapped[int] = mapped_column(primary_key=True)
    owner: Mapped[str]
    name: Mapped[str]
    cents: Mapped[int]
    photo: Mapped[PhotoRow | None] = relationship(cascade="all, delete-orphan")


class NewUser(BaseModel):
    name: Name


class Account(NewUser):
    token: str = Field(default_factory=secrets.token_urlsafe, description="It is shown only once.")


class NewItem(BaseModel):
    name: Name = Field(description="No two items of one owner have the same.")
    cents: Cents = Field(description="The price.")


class Item(NewItem):
    model_config = ConfigDict(from_attributes=True)
    id: Id
    owner: str


class Paging(BaseModel):
    after: int = Field(0, ge=0, lt=2**31, description="The `next` of the page before.")
    limit: int = Field(20, ge=1, le=100, description="The most items to give.")


class Page(BaseModel):
    items: list[Item]
    next: int | None = Field(description="Null on the last page.")


def connect(database: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(database)))
    Base.metadata.create_all(engine)
    return engine


def digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()

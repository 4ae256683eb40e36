import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import msgspec
from majordomus import CallContext, Case, Module, Positional
from msgspec import Meta


class Settings(msgspec.Struct):
    database: Path = Path("notes.db")


notes = Module("notes", settings=Settings, description="Keep notes, and find them.")


class Database:
    """A server runs `def` handlers on worker threads, so they take turns at one connection."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._lock, self._connection:
            return self._connection.execute(sql, values).fetchall()


@notes.lifespan
def open_database(settings: Settings) -> Iterator[Database]:
    with closing(sqlite3.connect(settings.database, check_same_thread=False)) as connection:
        database = Database(connection)
        database.rows("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT)")
        yield database


class Note(msgspec.Struct):
    id: Annotated[int, Meta(description="Counts up from 1.")]
    text: Annotated[str, Meta(description="What was noted.")]


class AddInput(msgspec.Struct):
    text: Annotated[str, Positional, Meta(min_length=1, description="What to note.")]


class SearchInput(msgspec.Struct):
    text: Annotated[str, Positional, Meta(description="Text that a note must hold.")] = ""
    limit: Annotated[int, Meta(ge=1, le=100, description="The most notes to give.")] = 20


class Found(msgspec.Struct):
    notes: Annotated[list[Note], Meta(description="The newest first.")]


@notes.command(
    http=True, cli=True, mcp=True, cases={"short": Case(AddInput("buy milk"), repeatable=True)}
)
def add(request: AddInput, call: CallContext) -> Note:
    """Add a note."""
    [row] = call.state.rows("INSERT INTO notes (text) VALUES (?) RETURNING id, text", request.text)
    return Note(*row)


@notes.query(http=True, cli=True, mcp=True, cases={"milk": SearchInput("milk")})
def search(request: SearchInput, call: CallContext) -> Found:
    """Find the notes that hold a text."""
    sql = "SELECT id, text FROM notes WHERE instr(text, ?) ORDER BY id DESC LIMIT ?"
    return Found([Note(*row) for row in call.state.rows(sql, request.text, request.limit)])

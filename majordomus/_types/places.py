"""A place within a JSON value."""

from typing import NoReturn

from .._errors import InvalidInput

Path = tuple[str | int, ...]


def format_path(path: Path) -> str:
    """`("rows", 0, "name")` as `rows[0].name`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def refuse(path: Path, message: str, remedy: str | None = None) -> NoReturn:
    field = format_path(path)
    raise InvalidInput(f"{field or 'input'}: {message}", field=field or None, remedy=remedy)

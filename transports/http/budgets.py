"""The result budget that a request asks for."""

import re
from typing import Any
from urllib.parse import urlencode

from litestar.datastructures import Headers

from majordomus import InvalidInput
from majordomus.extend import Budget

from ..web import BUDGET_HEADER
from ..web.endpoint import header


def budget_of(headers: Headers) -> Budget | None:
    text = header(headers, BUDGET_HEADER)
    if text is None:
        return None
    if not re.fullmatch("[0-9]{1,15}", text):
        raise InvalidInput(
            f"the header {BUDGET_HEADER} is not a whole number of tokens",
            field=BUDGET_HEADER,
            remedy="send a number such as 20000, or 0 for no budget",
        )
    name = f"the header {BUDGET_HEADER}"
    return Budget(int(text), name=name, spell=_spell) if int(text) else None


def _spell(address: str, input: Any) -> str:
    return f"{address}?{urlencode(input)}"

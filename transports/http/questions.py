"""The request headers that answer a question. A field that is bound to one of them keeps it."""

import json
from collections.abc import Mapping
from typing import Any

ANSWERS_HEADER = "x-question-answers"
STATE_HEADER = "x-question-state"


def answering_headers(answers: Mapping[str, Any], state: str | None = None) -> dict[str, str]:
    """For a client. The JSON is ASCII, which every proxy passes on."""
    headers = {ANSWERS_HEADER: json.dumps(answers, separators=(",", ":")) if answers else None}
    return {name: text for name, text in (headers | {STATE_HEADER: state}).items() if text}

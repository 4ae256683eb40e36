"""A conversation as steps, with what each message costs and how far it can shrink."""

from dataclasses import dataclass
from typing import NamedTuple

from ..message_types import Message
from .counting import Cost
from .messages import RESULT_ROLES, SYSTEM_ROLES, role_of, tool_calls

# A cut text needs room for its marker.
LEAST_TOKENS = 10


class Piece(NamedTuple):
    """A text that may shrink: its message, its place among that message's texts, its cost."""

    message: int
    text: int
    tokens: int


@dataclass
class History:
    """`steps` holds message indexes. A step stays or goes as a whole."""

    roles: list[str]
    tokens: list[int]
    pieces: list[list[Piece]]
    steps: list[list[int]]
    # For each message, the first message of its step.
    step_starts: dict[int, int]
    first_user: int | None

    def is_system(self, index: int) -> bool:
        return self.roles[index] in SYSTEM_ROLES

    def is_result(self, index: int) -> bool:
        return self.roles[index] in RESULT_ROLES

    def keep_whole(self, piece: Piece) -> None:
        self.pieces[piece.message].remove(piece)


def read_history(messages: list[Message], costs: list[Cost]) -> History:
    roles = [role_of(message) for message in messages]
    pieces = []
    for index, cost in enumerate(costs):
        texts = cost.texts if roles[index] in (*RESULT_ROLES, "assistant") else []
        found = (Piece(index, at, tokens) for at, (_, tokens) in enumerate(texts))
        pieces.append([piece for piece in found if piece.tokens > LEAST_TOKENS])
    first_user = roles.index("user") if "user" in roles else None
    steps = _steps(messages)
    starts = {index: step[0] for step in steps for index in step}
    return History(roles, [cost.tokens for cost in costs], pieces, steps, starts, first_user)


def _steps(messages: list[Message]) -> list[list[int]]:
    """A step ends at a user message, or at the last result of a group of calls."""
    steps: list[list[int]] = []
    # An id may come again in a later turn. A result belongs to the latest call that has it.
    callers: dict[str, list[int]] = {}
    latest_caller: list[int] | None = None
    previous = "user"
    for index, message in enumerate(messages):
        role = role_of(message)
        if role in RESULT_ROLES:
            call_id = message.get("tool_call_id")
            step = callers.get(call_id) if isinstance(call_id, str) else None
            if step := step or latest_caller:
                step.append(index)
            else:
                steps.append([index])
        elif previous in SYSTEM_ROLES or (previous == "assistant" and role == "user"):
            steps[-1].append(index)
        else:
            steps.append([index])
        if role == "assistant":
            latest_caller = steps[-1]
            for _, call in tool_calls(message):
                if isinstance(call.get("id"), str):
                    callers[call["id"]] = latest_caller
        elif role == "user":
            latest_caller = latest_caller if previous == "assistant" else None
        previous = role
    # A closing reminder is no step of its own, or the newest calls would count as old.
    if len(steps) > 1 and role_of(messages[steps[-1][-1]]) in SYSTEM_ROLES:
        closing = steps.pop()
        steps[-1] += closing
    return steps

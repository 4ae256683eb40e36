"""The history as it was at the end of each step, and what had to stay then."""

from collections.abc import Iterator
from typing import NamedTuple

from ..conversation.history import History
from ..formats.entries import Speaker
from .levels import Level, Sizer
from .newest import least_of_newest


class Moment(NamedTuple):
    step: int
    # The user's messages that stay whole: the latest, and the opening ones that fit.
    whole: frozenset[int]
    # The budget without those and the system messages.
    room: int
    # The earlier steps that must stay, at least bare.
    held: tuple[int, ...]
    # What is set aside for this step; None if it cannot stay.
    reserved: int | None
    # What the held steps and that reserve leave of the room.
    free: int
    # How many of the steps with a user's message came before this one.
    turns: int
    # Whether the users' messages take under half of what the system messages leave.
    users_are_brief: bool


def user_steps(history: History) -> list[int]:
    roles = ([history.role(index) for index in step] for step in history.steps)
    return [step for step, own in enumerate(roles) if Speaker.USER in own]


def moments(history: History, budget: int) -> Iterator[Moment]:
    opening = _opening(history)
    first = min(opening, default=0)
    system = words = turns = 0
    latest, latest_step = -1, 0
    pinned_steps: list[int] = []
    for step, indexes in enumerate(history.steps):
        for index in indexes:
            if history.role(index) is Speaker.SYSTEM:
                system += history.tokens[index]
            elif history.role(index) is Speaker.USER:
                latest, latest_step = index, step
                words += least_of_user(history, index)
        whole = {latest}
        sizer = Sizer(history, budget, step, whole)
        room = budget - system - (history.tokens[latest] if latest >= 0 else 0)
        held = list(pinned_steps)
        free = room - sum(sizer.cost(each, Level.BARE) for each in held)
        # An agent that loses its newest step repeats it, so that step beats every older message.
        reserved = least_of_newest(sizer, step, free)
        free -= reserved or 0
        # Nothing before the latest user message can stay without the answer that led up to it.
        is_led_up_to = reserved is not None or latest_step < step
        if latest_step < step and latest > first and latest_step not in held:
            lead = sizer.cost(latest_step, Level.BARE)
            if is_led_up_to := lead <= free:
                held.append(latest_step)
                free -= lead
        for index in opening if is_led_up_to else ():
            if index < latest and index not in history.pinned and history.tokens[index] <= free:
                whole.add(index)
                room, free = room - history.tokens[index], free - history.tokens[index]
        brief = words * 2 <= budget - system
        free = free if is_led_up_to else min(free, 0)
        yield Moment(step, frozenset(whole), room, tuple(held), reserved, free, turns, brief)
        turns += latest_step == step and latest >= 0
        if not history.pinned.isdisjoint(indexes):
            pinned_steps.append(step)


def least_of_user(history: History, index: int) -> int:
    media = sum(piece.tokens - history.marker_tokens for piece in history.pieces[index])
    return history.tokens[index] - media


def _opening(history: History) -> list[int]:
    """The first user message, and the last before the model answers, the shorter one first.

    Where a demonstration or a document comes first, the task is the latter.
    """
    users = history.users()[:1]
    for index in range(users[0] if users else 0, len(history.entries)):
        if history.role(index) is Speaker.ASSISTANT:
            return sorted({*users[:1], *users[-1:]}, key=lambda at: (history.tokens[at], at))
        if history.role(index) is Speaker.USER:
            users.append(index)
    return users[:1]

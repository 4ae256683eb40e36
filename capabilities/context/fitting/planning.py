"""Deciding what stays, from token counts alone.

A provider's prompt cache is useful while each request starts with the one before. So the history
is replayed step by step. At an overflow it is cut to well under the budget, and later steps are
added whole until the next one. The same history always overflows at the same steps, which gives
a stable start with no state. Only the last overflow's plan is carried out on the texts.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..conversation.history import LEAST_TOKENS, History, Piece

# The share of the room that is full after an overflow. More fills the budget better; less
# makes overflows rarer.
_REFILL = 0.6
# An old result keeps this many tokens, or less where the budget is small.
_OLD_RESULT_TOKENS = 400
_OLD_RESULTS_IN_BUDGET = 10
_LEAST_OLD_RESULT_TOKENS = 100
# A marker and a few words. A text of the newest step gets less only to save that step.
_BRIEF_TOKENS = 32


@dataclass
class Plan:
    """What becomes of the steps up to `last_step`. Later steps stay whole."""

    last_step: int
    first_user_stays: bool
    # The messages that stay, besides system messages and the first and latest user message.
    kept: list[int] = field(default_factory=list)
    # The most tokens that each shrinking text may have.
    old_caps: dict[Piece, int] = field(default_factory=dict)
    recent_caps: dict[Piece, int] = field(default_factory=dict)
    summary_tokens: int = 0
    latest_user: int | None = None


class _Moment(NamedTuple):
    """The history as it was at the end of one step."""

    step: int
    latest_user: int | None
    first_user_stays: bool
    # The budget without the messages that must stay.
    room: int
    # What the other messages of the earlier steps cost once their results have shrunk.
    older_tokens: int
    # The least that this step's calls, results and answers to the latest user message can cost.
    least_tokens: int


def make_plan(history: History, budget: int, summary_tokens: int = 0) -> Plan:
    """The plan of the last overflow, for a history whose messages cost more than `budget`."""
    planner = _Planner(history, budget, summary_tokens)
    plan = Plan(last_step=-1, first_user_stays=True)
    used = 0
    for moment in planner.moments():
        used += sum(history.tokens[index] for index in history.steps[moment.step])
        if used > budget or (moment.first_user_stays and not plan.first_user_stays):
            plan = planner.plan(moment)
            used = budget - moment.room + planner.cost(plan)
    if plan.last_step < len(history.steps) - 1:
        # What shrank as the newest step stays as it was cut, but is no longer recent.
        plan.old_caps, plan.recent_caps = plan.old_caps | plan.recent_caps, {}
    return plan


def dropped_messages(history: History, plan: Plan) -> list[int]:
    staying = {*plan.kept, plan.latest_user, history.first_user if plan.first_user_stays else None}
    planned = (index for step in history.steps[: plan.last_step + 1] for index in step)
    return sorted(i for i in planned if i not in staying and not history.is_system(i))


class _Planner:
    def __init__(self, history: History, budget: int, summary_tokens: int) -> None:
        self.history = history
        self.budget = budget
        self.summary_tokens = summary_tokens
        share = max(_LEAST_OLD_RESULT_TOKENS, budget // _OLD_RESULTS_IN_BUDGET)
        self.floor = min(_OLD_RESULT_TOKENS, share)
        self.large = [
            [piece for piece in pieces if piece.tokens > self.floor and history.is_result(index)]
            for index, pieces in enumerate(history.pieces)
        ]
        self.shrunk = [
            tokens - sum(piece.tokens - self.floor for piece in large)
            for tokens, large in zip(history.tokens, self.large, strict=True)
        ]

    def moments(self) -> list[_Moment]:
        history = self.history
        moments = []
        system = first = latest = older = 0
        latest_user = None
        for step, indexes in enumerate(history.steps):
            for index in indexes:
                if history.is_system(index):
                    system += history.tokens[index]
                elif index == history.first_user:
                    latest_user, first = index, history.tokens[index]
                elif history.roles[index] == "user":
                    older += latest
                    latest_user, latest = index, history.tokens[index]
            room = self.budget - system - latest
            movable = self._movable(step, latest_user)
            least = sum(self._least(index) for index in movable if index > (latest_user or -1))
            # An agent that loses its newest step repeats it, so that step beats the first message.
            beside = least if least <= room else 0
            stays = first + beside <= room or latest_user == history.first_user
            moments.append(_Moment(step, latest_user, stays, room - first * stays, older, least))
            older += sum(self.shrunk[index] for index in movable)
        return moments

    def plan(self, moment: _Moment) -> Plan:
        plan = Plan(moment.step, moment.first_user_stays, latest_user=moment.latest_user)
        recent = self._movable(moment.step, moment.latest_user)
        tokens = sum(self.history.tokens[index] for index in recent)
        if not (moment.first_user_stays and self._keep_every_step(plan, moment, recent, tokens)):
            self._drop_steps(plan, moment, recent, tokens)
        if not plan.first_user_stays:
            self._open_with_user(plan)
        return plan

    def cost(self, plan: Plan) -> int:
        caps = plan.old_caps | plan.recent_caps
        saved = sum(piece.tokens - cap for piece, cap in caps.items())
        return sum(self.history.tokens[index] for index in plan.kept) - saved + plan.summary_tokens

    def _keep_every_step(self, plan: Plan, moment: _Moment, recent: list[int], tokens: int) -> bool:
        """Plan by shrinking alone, if that is enough."""
        room, older = moment.room, moment.older_tokens
        if tokens + older <= room:
            self._keep_older(plan, max(older, int(room * _REFILL) - tokens))
        elif tokens > room and older * 2 <= room:
            # No dropping would keep the recent step whole, and the older ones leave it enough.
            aim = int((room - older) * _REFILL)
            caps = self._shrink_recent(recent, tokens, aim, room - older, _BRIEF_TOKENS)
            if not caps:
                return False
            plan.recent_caps = caps
            self._keep_older(plan, older)
        else:
            return False
        plan.kept += recent
        return True

    def _drop_steps(self, plan: Plan, moment: _Moment, recent: list[int], tokens: int) -> None:
        if self._has_room_for_summary(moment, tokens):
            plan.summary_tokens = self.summary_tokens
        room = moment.room - plan.summary_tokens
        aim = int(moment.room * _REFILL) - plan.summary_tokens
        if tokens <= room:
            plan.kept += recent
            self._keep_older(plan, aim - tokens)
        elif caps := (
            self._shrink_recent(recent, tokens, aim, room, _BRIEF_TOKENS)
            or self._shrink_recent(recent, tokens, aim, room, LEAST_TOKENS)
        ):
            plan.kept += recent
            plan.recent_caps = caps
        else:
            self._keep_older(plan, aim)

    def _has_room_for_summary(self, moment: _Moment, recent_tokens: int) -> bool:
        if moment.first_user_stays and not moment.older_tokens:
            return False
        displaces_recent = any(
            moment.room - self.summary_tokens < tokens <= moment.room
            for tokens in (recent_tokens, moment.least_tokens)
        )
        return self.summary_tokens * 2 <= moment.room and not displaces_recent

    def _least(self, index: int) -> int:
        saved = sum(piece.tokens - LEAST_TOKENS for piece in self.history.pieces[index])
        return self.history.tokens[index] - saved

    def _movable(self, step: int, latest_user: int | None) -> list[int]:
        fixed = (latest_user, self.history.first_user)
        indexes = self.history.steps[step]
        return [i for i in indexes if i not in fixed and not self.history.is_system(i)]

    def _keep_older(self, plan: Plan, spare: int) -> None:
        """Keep as many steps as fit when shrunk. What is left goes to the newest results."""
        large: list[Piece] = []
        for step in reversed(range(plan.last_step)):
            indexes = self._movable(step, plan.latest_user)
            tokens = sum(self.shrunk[index] for index in indexes)
            if tokens > spare:
                break
            spare -= tokens
            plan.kept += indexes
            large += [piece for index in reversed(indexes) for piece in self.large[index]]
        for piece in large:
            cap = min(piece.tokens, self.floor + spare)
            spare -= cap - self.floor
            if cap < piece.tokens:
                plan.old_caps[piece] = cap

    def _shrink_recent(
        self, recent: list[int], tokens: int, aim: int, room: int, least: int
    ) -> dict[Piece, int] | None:
        """Shrink the step's results, and its assistant's text only if that is not enough."""
        pieces = [piece for index in recent for piece in self.history.pieces[index]]
        results = [piece for piece in pieces if self.history.is_result(piece.message)]
        for chosen in (results, pieces):
            rest = tokens - sum(piece.tokens for piece in chosen)
            if rest + sum(min(piece.tokens, least) for piece in chosen) <= room:
                wanted = max(aim, min(room, rest + self.floor * len(chosen)))
                return _share_out(chosen, wanted - rest)
        return None

    def _open_with_user(self, plan: Plan) -> None:
        """Some providers refuse a conversation that opens with the assistant."""
        history = self.history
        users = [index for index in plan.kept if history.roles[index] == "user"]
        opening = min(users, default=plan.latest_user) or 0
        kept = {i for i in plan.kept if i == opening or history.step_starts[i] > opening}
        plan.kept = [index for index in plan.kept if index in kept]
        plan.old_caps = {p: cap for p, cap in plan.old_caps.items() if p.message in kept}
        plan.recent_caps = {p: cap for p, cap in plan.recent_caps.items() if p.message in kept}


def _share_out(pieces: list[Piece], tokens: int) -> dict[Piece, int]:
    """Equal shares of `tokens`. A small text stays whole, and leaves the rest to the others."""
    caps = {}
    for done, piece in enumerate(sorted(pieces, key=lambda piece: piece.tokens)):
        cap = min(piece.tokens, tokens // (len(pieces) - done))
        tokens -= cap
        if cap < piece.tokens:
            caps[piece] = cap
    return caps

"""Deciding what stays, from token counts alone.

A provider's prompt cache is useful while each request starts with the one before. So the history
is replayed step by step. At an overflow it is cut to well under the budget, and later steps are
added whole until the next one. The same history always overflows at the same steps, which gives
a stable start with no state. Only the last overflow's plan is carried out on the texts.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..conversation.history import History, Piece
from ..formats.entries import PartKind, Speaker
from .levels import Caps, Level, Sizer
from .moments import Moment, moments, user_steps
from .newest import shrink_newest

# The share of the room that is full after an overflow. More fills the budget better; less
# makes overflows rarer.
_REFILL = 0.6
# The share of the room that the users' older messages get where they cannot all stay.
_USERS_SHARE = 1 / 3
# A turn costs at least this, which bounds how far back a plan has to look.
_LEAST_TURN_TOKENS = 4
_NOTES_IN_ROOM = 6
_LEAST_ROOM_FOR_NOTES = 1000
_MOST_NOTE_TOKENS = 4000
_NOTE_TOKENS_PER_CALL = 70


@dataclass
class Plan:
    """What becomes of the steps up to `last_step`. Later steps stay whole."""

    last_step: int = -1
    # The entries that stay, besides system messages.
    kept: set[int] = field(default_factory=set)
    # The most tokens that each shrinking piece may have.
    old_caps: Caps = field(default_factory=dict)
    recent_caps: Caps = field(default_factory=dict)
    # The results that give way to a later copy.
    repeated: set[Piece] = field(default_factory=set)
    # What is set aside to tell of the steps that go.
    note_tokens: int = 0
    summary_tokens: int = 0


def make_plan(
    history: History, budget: int, summary_tokens: int, check: Callable[[], None]
) -> Plan:
    """The plan of the last overflow."""
    turns = user_steps(history)
    plan, used, system, calls = Plan(), 0, 0, 0
    was_crowded = False
    whole: frozenset[int] = frozenset()
    for moment in moments(history, budget):
        step = history.steps[moment.step]
        used += sum(history.tokens[index] for index in step)
        system += sum(history.tokens[i] for i in step if history.role(i) is Speaker.SYSTEM)
        # What had to make way for one large step returns once that step is no longer the newest.
        returns = was_crowded or any(
            index < history.steps[plan.last_step].stop and index not in plan.kept
            for index in (moment.whole - whole if plan.last_step >= 0 else ())
        )
        if used > budget or returns:
            check()
            planner = _Planner(history, budget, moment, turns)
            plan = planner.plan(summary_tokens, calls)
            used = system + _cost(history, plan)
            was_crowded = planner.is_crowded()
        whole = moment.whole
        calls += sum(len(history.entries[index].calls) for index in step)
    if plan.last_step < len(history.steps) - 1:
        # What shrank as the newest step stays as it was cut, but is no longer recent.
        plan.old_caps, plan.recent_caps = plan.old_caps | plan.recent_caps, {}
    return plan


def dropped_entries(history: History, plan: Plan) -> list[int]:
    planned = range(history.steps[plan.last_step].stop if plan.last_step >= 0 else 0)
    return [i for i in planned if i not in plan.kept and history.role(i) is not Speaker.SYSTEM]


def _cost(history: History, plan: Plan) -> int:
    saved = sum(piece.tokens - cap for piece, cap in (plan.old_caps | plan.recent_caps).items())
    kept = sum(history.tokens[index] for index in plan.kept)
    return kept - saved + plan.note_tokens + plan.summary_tokens


class _Planner:
    """Plans one overflow. Room goes to the users' words, the newest step, then older steps."""

    def __init__(self, history: History, budget: int, moment: Moment, turns: list[int]) -> None:
        self.history = history
        self.moment = moment
        self.sizer = Sizer(history, budget, moment.step, moment.whole)
        reach = max(0, moment.turns - max(0, moment.room) // _LEAST_TURN_TOKENS - 2)
        unpaid = (step for step in turns[reach : moment.turns] if step not in moment.held)
        # What led up to the very first user message holds nothing together.
        self.turns = [step for step in unpaid if step != turns[0] or not self._is_paid(step)]
        self.newest = self.sizer.cost(moment.step, Level.WHOLE)
        self.aim = int(moment.room * _REFILL)
        self.levels = dict.fromkeys(moment.held, Level.BARE)
        self.lost_users = False
        self.result = Plan(moment.step)

    def plan(self, summary_tokens: int, calls: int) -> Plan:
        if not self._keep_every_step():
            self._drop_steps(summary_tokens, calls)
        plan = self.result
        plan.kept |= {index for index in self.moment.whole if index >= 0}
        plan.kept.update(index for step in self.levels for index in self.sizer.entries(step))
        self._open_with_user()
        repeated = filter(self.sizer.is_repeated, plan.old_caps)
        plan.repeated = set(repeated)
        return plan

    def is_crowded(self) -> bool:
        """Whether the newest step cost what should not stay lost: a user's words, or arguments."""
        if any(piece.kind is PartKind.ARGUMENTS for piece in self.result.recent_caps):
            return True
        return self.lost_users and (self.moment.reserved or 0) * 4 > self.moment.room

    def _is_paid(self, step: int) -> bool:
        return not self.moment.whole.isdisjoint(self.history.steps[step])

    def _keep_every_step(self) -> bool:
        """Plan by shrinking alone, if that is enough."""
        room, step = self.moment.room, self.moment.step
        older = self._total(range(step), Level.TRIMMED, room)
        if older is None:
            return False
        if self.newest + older <= room:
            spare = self.aim - self.newest - older
        elif self.newest > room and older * 2 <= room:
            # No dropping would keep the newest step whole, and the older ones leave it enough.
            aim = int((room - older) * _REFILL)
            caps = shrink_newest(self.sizer, step, aim, room - older, hard=False)
            if caps is None:
                return False
            self.result.recent_caps, spare = caps, 0
        else:
            return False
        self.levels = dict.fromkeys(range(step), Level.TRIMMED)
        self._cap_older(spare)
        self.levels[step] = Level.WHOLE
        return True

    def _drop_steps(self, summary_tokens: int, calls: int) -> None:
        moment, plan = self.moment, self.result
        self._keep_users()
        taken = sum(self.sizer.cost(step, level) for step, level in self.levels.items())
        room = moment.room - taken
        needed = self._need_of_newest(room)
        if 0 < summary_tokens <= min(room - needed, moment.room // 2):
            plan.summary_tokens = summary_tokens
        elif moment.room >= _LEAST_ROOM_FOR_NOTES:
            most = min(_MOST_NOTE_TOKENS, calls * _NOTE_TOKENS_PER_CALL)
            plan.note_tokens = max(0, min(moment.room // _NOTES_IN_ROOM, most, room - needed))
        room -= plan.summary_tokens + plan.note_tokens
        spare = self.aim - (moment.room - room)
        if moment.reserved is not None and self.newest > room:
            caps = shrink_newest(self.sizer, moment.step, int(room * _REFILL), room, hard=True)
            plan.recent_caps = caps or self.sizer.caps(moment.step, Level.BARE)
            spare = 0
        elif moment.reserved is not None:
            spare -= self.newest
        self._cap_older(self._keep_older(min(spare, moment.free)))
        if moment.reserved is not None:
            self.levels[moment.step] = Level.WHOLE

    def _need_of_newest(self, room: int) -> int:
        """What a note or a summary must leave to the newest step."""
        if self.moment.reserved is None:
            return 0
        sizes = (self.newest, self.sizer.cost(self.moment.step, Level.MARKED))
        reserved = self.moment.reserved
        return next((size for size in sizes if reserved <= size <= room), reserved)

    def _keep_users(self) -> None:
        """Keep each user message, with as little as need be of the answer before it."""
        moment = self.moment
        held = sum(self.sizer.cost(step, Level.BARE) for step in moment.held)
        steps, free = [*moment.held, *self.turns], moment.free + held
        last_resort = free if moment.users_are_brief else 0
        for level, most in (
            (Level.BRIEF, min(self.aim // 2, moment.room - self.newest)),
            (Level.MARKED, max(self.aim, last_resort)),
            (Level.BARE, last_resort),
        ):
            if self._total(steps, level, min(most, free)) is not None:
                self.levels = dict.fromkeys(steps, level)
                return
        self.lost_users = bool(self.turns)
        self._keep_some_users()

    def _keep_some_users(self) -> None:
        """A short order outlasts a long paste, and of equal messages the newer stays."""
        moment, sizer = self.moment, self.sizer
        free = moment.free
        for step in moment.held:
            for level in (Level.BRIEF, Level.MARKED):
                more = sizer.cost(step, level) - sizer.cost(step, Level.BARE)
                if more <= free:
                    self.levels[step], free = level, free - more
                    break
        room = min(free, max(int(moment.room * _USERS_SHARE), self.aim - self.newest))
        costs = {step: sizer.cost(step, Level.BRIEF) for step in self.turns}
        for step in sorted(costs, key=lambda step: costs[step] * (moment.step - step)):
            if costs[step] <= room:
                self.levels[step] = Level.BRIEF
                room -= costs[step]

    def _keep_older(self, spare: int) -> int:
        """Keep the newest of the older steps, as many as fit when trimmed. Gives what is left."""
        for step in reversed(range(self.moment.step)):
            paid = self.sizer.cost(step, self.levels[step]) if step in self.levels else 0
            more = self.sizer.cost(step, Level.TRIMMED) - paid
            if more > spare:
                break
            self.levels[step], spare = Level.TRIMMED, spare - more
        return spare

    def _cap_older(self, spare: int) -> None:
        """What is spare goes back to the newest results and media."""
        for step in sorted(self.levels, reverse=True):
            level = self.levels[step]
            for piece, cap in reversed(self.sizer.caps(step, level).items()):
                more = min(max(0, spare), piece.tokens - cap)
                is_partial = piece.kind is PartKind.MEDIA and cap + more < piece.tokens
                if level is not Level.TRIMMED or is_partial or self.sizer.is_repeated(piece):
                    more = 0
                spare -= more
                if cap + more < piece.tokens:
                    self.result.old_caps[piece] = cap + more

    def _total(self, steps: range | list[int], level: Level, most: int) -> int | None:
        """What the steps cost at this level, or None if that is more than `most`."""
        total = 0
        for step in reversed(steps):
            total += self.sizer.cost(step, level)
            if total > most:
                return None
        return total

    def _open_with_user(self) -> None:
        """Some providers refuse a conversation that opens with the assistant."""
        history, plan = self.history, self.result
        users = [index for index in plan.kept if history.role(index) is Speaker.USER]
        if not users or len(self.levels) == self.moment.step + 1:
            return
        for step in self.levels:
            indexes = history.steps[step]
            if all(history.role(i) is Speaker.USER for i in history.pinned.intersection(indexes)):
                if min(users) in indexes and self._splits_a_pair(min(users), indexes):
                    continue
                plan.kept.difference_update(index for index in indexes if index < min(users))
        plan.old_caps = {p: cap for p, cap in plan.old_caps.items() if p.entry in plan.kept}
        plan.recent_caps = {p: cap for p, cap in plan.recent_caps.items() if p.entry in plan.kept}

    def _splits_a_pair(self, user: int, step: range) -> bool:
        """Whether a result comes after the user's message, in the step of its call."""
        return any(self.history.entries[index].answers for index in range(user + 1, step.stop))

"""Who in a line gets a place, and when. This sends nothing, and reads no clock."""

import math
from bisect import insort
from collections.abc import Callable, Collection
from itertools import islice

from flowdrop_temporal.protocol.lines import (
    Guard,
    Holder,
    LineState,
    Offer,
    Outcome,
    Page,
    Ticket,
)

PAGE = 200
"""The tickets in a page. A line itself keeps two pages' worth, so its state is always small."""

BATCH = 100
"""The most signals that a line sends in one workflow task."""

MOST_HOLDERS = 1000

LATE, SETTLE = 1, 5
"""A ticket that comes `LATE` seconds after its launch shows that workers were away or are behind.

Earlier runs may then have yet to join. So late tickets wait until no run of that backlog has joined
for as long again, or for `SETTLE` seconds.
"""

FIRST_CHECK, GUARDED_CHECK = 2, 24 * 3600
GUEST_LEASE, RATE_LEASE = 10, 60
"""Seconds in which a place must be taken, so that a run with no worker does not block the line."""

WINDOW_STEPS = 1000
"""Used places are counted by thousandths of the window, so a high limit needs no more state."""


class Order:
    """Works on a `LineState` in place."""

    def __init__(self, id: str, state: LineState, new_number: Callable[[], str]) -> None:
        self._id, self.state, self._new_number = id, state, new_number
        self._waiting = {each.name for each in state.tickets}
        self._holding = {each.ticket.name: each for each in state.holders.values()}
        self._spent = sum(count for _, count in state.spent)
        self._seen: set[str] = set()  # those that have joined in this execution

    @property
    def is_idle(self) -> bool:
        state = self.state
        return not (state.tickets or state.pages or state.holders or state.spent)

    @property
    def is_worth_guarding(self) -> bool:
        """Whether a run waits, or has held its place for more than a moment."""
        state = self.state
        return bool(state.tickets or state.pages or any(k.guards for k in state.holders.values()))

    # What the line is told.

    def join(self, ticket: Ticket, now: float) -> None:
        state = self.state
        self._forget_spent(now)
        if not state.limit_since or (ticket.since > state.limit_since and not ticket.is_rerun):
            state.limit, state.limit_since = ticket.limit, ticket.since
        ticket.joined, ticket.is_late = now, ticket.is_first_try and now - ticket.since > LATE
        if ticket.is_late:
            self._note_backlog(ticket.since, now)
        ticket.is_throttled = bool(state.pages) or self._room_for(ticket) <= len(state.tickets)
        self._seen.add(ticket.name)
        self._sort_in(ticket)

    def take_back(self, page: Page) -> None:
        if self.state.pages.pop(page.id, None) is not None:
            for ticket in page.tickets:
                self._sort_in(ticket)

    def restore(self, lost: LineState, now: float) -> None:
        """Take on all that a terminated execution knew. Its holders may have ended since."""
        state = self.state
        if lost.limit_since > state.limit_since:
            state.limit, state.limit_since = lost.limit, lost.limit_since
        holders = {n: k for n, k in lost.holders.items() if k.ticket.name not in self._holding}
        self.drop({each.ticket.name for each in holders.values()})
        for number, holder in holders.items():
            holder.next_check = holder.unguarded_since = now
            state.holders[number] = self._holding[holder.ticket.name] = holder
        for ticket in lost.tickets:
            self._sort_in(ticket)
        state.pages |= lost.pages
        state.spent = sorted(state.spent + lost.spent)
        self._spent += sum(count for _, count in lost.spent)

    def free(self, number: str, outcome: Outcome, now: float) -> None:
        """Free a place. Unless it was declined, it counts against a rate limit."""
        if holder := self._remove(number):
            if outcome != "declined":
                self._spend(now)
            if outcome != "used" and holder.has_asked_again:
                self._sort_in(holder.ticket)

    def withdraw(self, number: str) -> None:
        """Free a place whose offer reached nobody."""
        self._remove(number)

    def taken(self, number: str) -> None:
        if holder := self.state.holders.get(number):
            holder.lapses = None

    def guarded(self, guard: Guard, now: float) -> None:
        if holder := self.state.holders.get(guard.number):
            holder.guards.append(guard.execution)
            holder.next_check = now + GUARDED_CHECK

    def unguarded(self, guard: Guard, now: float) -> None:
        if holder := self.state.holders.get(guard.number):
            holder.guards = [each for each in holder.guards if each != guard.execution]
            holder.next_check = holder.unguarded_since = now

    def drop(self, names: Collection[str]) -> None:
        """Forget the tickets of runs that have ended."""
        self.state.tickets = [each for each in self.state.tickets if each.name not in names]
        self._waiting.difference_update(names)

    # What the line does.

    @property
    def is_long(self) -> bool:
        return len(self.state.tickets) > 2 * PAGE

    def cut_page(self, id: str) -> Page:
        tickets = self.state.tickets[-PAGE:]
        del self.state.tickets[-PAGE:]
        self._waiting.difference_update(each.name for each in tickets)
        self.state.pages[id] = tickets[0].since
        return Page(self._id, id, tickets)

    def page_that_is_next(self) -> str | None:
        """The page that holds the first ticket of the line, if a page does."""
        pages, tickets = self.state.pages, self.state.tickets
        first = min(pages, key=pages.__getitem__, default=None)
        return first if first and (not tickets or pages[first] < tickets[0].since) else None

    def admit(self, now: float) -> list[Holder]:
        """Make holders of the first tickets, as far as there are places."""
        state, admitted = self.state, list[Holder]()
        while len(admitted) < BATCH and self._next_offer() <= now:
            ticket = state.tickets.pop(0)
            self._waiting.remove(ticket.name)
            lease = RATE_LEASE if state.window else GUEST_LEASE if ticket.is_guest else None
            lapses, number = lease and now + lease, self._new_number()
            offer = Offer(self._id, number, now, ticket.interrupt_id, lapses, ticket.is_throttled)
            holder = Holder(ticket, offer, now + FIRST_CHECK, now, lapses)
            state.holders[number] = self._holding[ticket.name] = holder
            admitted.append(holder)
        return admitted

    def to_check(self, now: float) -> list[Holder]:
        """The holders to ask whether they are still there."""
        holders = self.state.holders.values()
        due = list(islice((each for each in holders if each.next_check <= now), BATCH))
        for holder in due:
            pause = max((now - holder.unguarded_since) / 4, FIRST_CHECK)
            holder.next_check = now + (GUARDED_CHECK if holder.guards else pause)
        return due

    def pass_time(self, now: float) -> None:
        self._forget_spent(now)
        for number, holder in list(self.state.holders.items()):
            if holder.lapses and holder.lapses <= now:
                self.free(number, "unknown", now)

    def next_moment(self) -> float:
        """When there is something to do, if no news comes first."""
        state = self.state
        moments = [min(k.next_check, k.lapses or math.inf) for k in state.holders.values()]
        if state.spent:  # with nobody waiting, only the end of the line is ahead
            moments.append(state.spent[0 if state.tickets else -1][0])
        return min([self._next_offer(), *moments])

    def _next_offer(self) -> float:
        state = self.state
        if not state.tickets or self._room_for(first := state.tickets[0]) <= 0:
            return math.inf
        if len(state.holders) >= MOST_HOLDERS or self.page_that_is_next():
            return math.inf
        if first.is_late and first.joined >= state.backlog_since:
            return state.backlog_until
        return first.joined + SETTLE if first.after and first.after not in self._seen else 0

    def _note_backlog(self, launched: float, now: float) -> None:
        """Runs launched since a backlog began do not prolong it, so that it always ends."""
        state = self.state
        if now > state.backlog_until:
            state.backlog_since = now
        if launched < state.backlog_since:
            state.backlog_until = max(state.backlog_until, now + min(now - launched, SETTLE))

    def _room_for(self, ticket: Ticket) -> int:
        """Nodes with different limits may share a count, and each holds to its own limit."""
        state = self.state
        return (ticket.limit if state.window else state.limit) - len(state.holders) - self._spent

    def _sort_in(self, ticket: Ticket) -> None:
        if holder := self._holding.get(ticket.name):
            # A run that declines a place and joins again may have its two signals cross.
            holder.has_asked_again = True
        elif ticket.name not in self._waiting:
            self._waiting.add(ticket.name)
            insort(self.state.tickets, ticket, key=lambda each: each.since)

    def _remove(self, number: str) -> Holder | None:
        if holder := self.state.holders.pop(number, None):
            del self._holding[holder.ticket.name]
        return holder

    def _spend(self, now: float) -> None:
        if not (window := self.state.window):
            return
        spent, step = self.state.spent, window / WINDOW_STEPS
        if spent and spent[-1][0] >= now + window:
            spent[-1] = (spent[-1][0], spent[-1][1] + 1)
        else:
            spent.append((now + window + step, 1))
        self._spent += 1

    def _forget_spent(self, now: float) -> None:
        spent = self.state.spent
        while spent and spent[0][0] <= now:
            self._spent -= spent.pop(0)[1]

"""Who in a line gets a place, and when."""

from itertools import count
from random import Random

import pytest

from flowdrop_temporal.jobs.limit_keys import key_text
from flowdrop_temporal.protocol.lines import Guard, LineState, Ticket
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.workflows.line.order import GUEST_LEASE, PAGE, RATE_LEASE, SETTLE, Order


class Line:
    """Plays the workflow's part: it keeps the pages, and continues as new."""

    def __init__(self, window=None):
        self.numbers, self.pages, self.fetched = map(str, count()), {}, 0
        self.order = Order("line", LineState(window), self.numbers.__next__)

    def join(self, name, since, now=None, **more):
        self.order.join(Ticket(name, since, **more), since if now is None else now)

    def tidy(self):
        while True:
            if self.order.is_long:
                page = self.order.cut_page(next(self.numbers))
                self.pages[page.id] = page
            elif id := self.order.page_that_is_next():
                self.order.take_back(self.pages.pop(id))
                self.fetched += 1
            else:
                return

    def admit(self, now):
        self.order.pass_time(now)
        self.tidy()
        return [each.ticket.name for each in self.order.admit(now)]

    def number(self, name):
        return next(n for n, k in self.order.state.holders.items() if k.ticket.name == name)

    def free(self, name, now, outcome="used"):
        self.order.free(self.number(name), outcome, now)

    def continue_as_new(self):
        self.tidy()
        state = pack(self.order.state)
        self.order = Order("line", unpack(state, LineState), self.numbers.__next__)
        return size(state)


def test_ten_thousand_come_out_in_order_from_a_small_state():
    line, random, runs = Line(), Random(1), 10_000
    names = [f"{number:0255}" for number in range(runs)]
    booked = range(runs)
    joined = sorted(booked, key=lambda number: number + random.uniform(0, 50))
    sizes, served = [], []
    for turn, number in enumerate([*booked, *joined]):
        line.join(names[number], 1 + number)
        if turn % 1000 == 0:
            sizes.append(line.continue_as_new())
    while admitted := line.admit(runs):
        [name] = admitted
        line.tidy()
        line.free(name, runs)
        served.append(name)
    assert served == names and line.order.is_idle
    assert max(sizes) < 200_000 and line.fetched < 3 * runs / PAGE


def test_the_newest_launch_sets_the_limit_unless_it_is_a_rerun():
    line = Line()
    for since, name in enumerate("abc", 1):
        line.join(name, since)
    assert line.admit(5) == ["a"]
    line.join("d", 6, limit=2)
    line.join("rerun", 7, limit=9, is_rerun=True)
    line.join("late", 5, limit=1)
    assert line.admit(8) == ["b"]
    line.join("e", 9, limit=1)
    line.free("a", 10)
    assert line.admit(10) == []


def test_after_an_outage_earlier_runs_get_time_to_join():
    line = Line()
    line.join("second", 2, now=100, is_first_try=True)
    assert (line.admit(100), line.order.next_moment()) == ([], 100 + SETTLE)
    line.join("third", 3, now=104, is_first_try=True)
    assert line.admit(107) == []
    line.join("first", 1, now=108, is_first_try=True)
    for now in range(109, 120):  # the workers stay behind
        line.join(str(now), now - 3, now=now, is_first_try=True)
    assert line.admit(120) == ["first"]


def test_an_item_of_a_map_waits_for_the_one_before_to_join():
    line = Line()
    line.join("1", 2, after="0", limit=2)
    assert line.admit(2) == []
    line.join("0", 1, now=2, limit=2)
    assert line.admit(2) == ["0", "1"]


def test_a_join_that_overtakes_the_return_of_a_declined_place_is_kept():
    line = Line()
    line.join("a", 1)
    assert line.admit(1) == ["a"]
    first = line.number("a")
    line.join("a", 1)
    line.free("a", 2, "declined")
    assert line.admit(2) == ["a"]
    line.order.free(first, "unknown", 3)
    line.join("b", 3)
    assert line.admit(3) == []


@pytest.mark.parametrize(("is_taken", "then"), [(False, ["b"]), (True, [])])
def test_a_run_of_a_command_that_has_left_loses_a_place_that_it_has_not_taken(is_taken, then):
    line = Line()
    line.join("a", 1, is_guest=True)
    line.join("b", 2)
    assert line.admit(2) == ["a"]
    if is_taken:
        line.order.taken(line.number("a"))
    assert line.admit(2 + GUEST_LEASE) == then


def test_a_guarded_holder_is_asked_once_a_day_and_at_once_when_its_execution_closes():
    line = Line()
    line.join("a", 1)
    line.admit(1)
    guard = Guard("line", line.number("a"), "execution")
    line.order.guarded(guard, 3)
    assert line.order.next_moment() == 3 + 24 * 3600
    line.order.unguarded(guard, 50)
    assert len(line.order.to_check(50)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_no_window_has_more_passes_than_the_limit_however_late_runs_hear(seed):
    random, line, limit, window = Random(seed), Line(window=10), 3, 10
    hearing, passes = {}, []
    for number in range(40):
        line.join(str(number), 1, limit=limit)
    for now in range(1, 2000):
        for name in line.admit(now):
            hearing[name] = now + random.choice([0, 0, 1, 25, RATE_LEASE - 1])
        for name in [name for name, at in hearing.items() if at <= now]:
            del hearing[name]
            line.free(name, now)
            passes.append(now)
        if now % 100 == 0:
            line.continue_as_new()
    assert len(passes) == 40 and line.order.is_idle
    assert all(b - a >= window for a, b in zip(passes, passes[limit:], strict=False))


def test_a_high_rate_needs_little_state():
    line = Line(window=100)
    for number in range(5000):
        line.join("a", now := 1 + number / 50, limit=10**6)
        assert line.admit(now) == ["a"]
        line.free("a", now)
    assert len(line.order.state.spent) <= 1001


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (42, "42", True),
        (42.0, "42", True),
        (None, "", True),
        ({"a": 1, "b": 2}, {"b": "2", "a": 1}, True),
        (1, True, False),
        ("042", 42, False),
        (0, None, False),
        (2**63, 2**63 + 1, False),
    ],
)
def test_which_values_are_one_key(one, other, is_same):
    assert (key_text(one) == key_text(other)) == is_same


def test_a_restored_line_counts_the_holders_and_the_passes_of_the_lost_one():
    lost, line = Line(window=10), Line(window=10)
    line.numbers = map(str, count(100))
    line.continue_as_new()
    for since, name in enumerate("abc"):
        lost.join(name, since, limit=2)
    assert lost.admit(3) == ["a", "b"]
    lost.free("a", 3)
    line.join("d", 4, limit=2)
    line.order.restore(lost.order.state, 4)
    assert line.admit(5) == []
    assert [each.ticket.name for each in line.order.to_check(5)] == ["b"]
    assert line.admit(14) == ["c"]

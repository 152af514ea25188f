"""One seed's run: a random plan, in a world where things happen in a random order."""

import random
from collections import Counter
from contextlib import contextmanager
from unittest import mock

from flowdrop_temporal.core.stored import FORMAT_VERSION
from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine import flow, preview
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.state import Signal, State
from flowdrop_temporal.engine.topology import Topology
from tests.simulation.driver import Driver
from tests.simulation.graphs import random_plan
from tests.simulation.nodes import BULK, Nodes
from tests.simulation.promises import Broken, require

MAX_MOVES = 50_000
ACTIONS = ["pause"] * 4 + ["resume"] * 2 + ["retry"] * 2 + ["cancel"]


class SeedFailed(AssertionError):
    """Its cause is the broken promise, or whatever the engine raised."""

    def __init__(self, seed, world, error):
        super().__init__(f"seed {seed} (python -m tests.simulation --seed {seed}): {error}")
        self.story = world.story()


def simulate(seeds):
    """Counts what happened, to show that the runs went somewhere."""
    tally = Counter()
    with _small_limits():
        for seed in seeds:
            world = World(seed)
            try:
                tally.update(world.run())
            except Exception as error:
                raise SeedFailed(seed, world, error) from error
    return tally


@contextmanager
def _small_limits():
    """So that short runs have bulky values, long lists of items and truncated results."""
    with (
        mock.patch.multiple(preview, BULKY_BYTES=45, ITEMS_AHEAD=3, BYTES_AHEAD=100),
        mock.patch.object(flow, "MAX_EARLIER_BYTES", 1000),
    ):
        yield


class World:
    def __init__(self, seed, plan=None, nodes=None):
        self._dice = dice = random.Random(seed)
        self.plan = plan or random_plan(dice)
        self._topology = Topology(self.plan)
        self._nodes = nodes or Nodes(seed, trouble=dice.choice([0, 0.03, 0.1, 0.3]))
        self._meddling = dice.choice([0, 0.02, 0.06, 0.25])
        self._launch = {
            "inputs": {"given": dice.choice([1, [0, *BULK]])},
            "max_parallel": dice.choice([1, 2, 100, 100]),
        }
        self._signals = []
        self.driver = self._new_driver()

    def _new_driver(self):
        state = State(FORMAT_VERSION, 0.0, changes=list(Change), **self._launch)
        return Driver(self._topology, state, self._nodes)

    def run(self):
        run, plan = self.driver, dumps(self.plan)
        self._play("turn")
        while run.state.finished is None:
            require(len(run.script) < MAX_MOVES, "the run ends: it goes on for ever")
            meddles = self._dice.random() < self._meddling
            self._play(*(self._meddle() if meddles else self._advance()))
        run.promises.ended(run.state, run.result)
        for _ in range(2):  # too late
            self._play(*self._meddle())
            self._play("turn")
        if run.rollovers or run.jobs_in_bursts:
            self._compare_with_a_plain_run()
        require(dumps(self.plan) == plan, "runs can share a plan: this one changed it")

        tally = Counter(entry.type for entry in run.events)
        tally[f"runs {run.result.status}"] = 1
        tally["rollovers"], tally["jobs in bursts"] = run.rollovers, run.jobs_in_bursts
        for job in (entry.job for entry in run.events if entry.job):
            tally["jobs in later rounds"] += any(job.rounds.values())
            tally["jobs in nested loops"] += len(job.rounds) > 1 and job.status == "completed"
        return tally

    def story(self):
        """The graph, and the last of what happened in it."""
        run = self.driver
        lines = [
            f"{k.source}.{k.source_port} -> {k.target}.{k.target_port}" for k in self.plan.edges
        ]
        lines += map(repr, self.plan.loops)
        told = [(time, f"{move} {details}") for time, move, *details in run.script]
        told += [(entry.time, f"    {entry.type} {entry.data}") for entry in run.events]
        told.sort(key=lambda line: line[0])
        return "\n".join(lines + [f"{time:6.0f} {text}" for time, text in told[-60:]])

    def _play(self, move, *details):
        run, dice = self.driver, self._dice
        if move == "turn" and dice.random() < 0.1:
            run.roll_over()
        before = list(run.flights)
        run.play(run.time + 1, move, *details)
        for job_id in run.flights if move == "turn" else ():
            if job_id not in before and dice.random() < 0.9:
                run.burst(job_id, budget=dice.choice([2, 1000, 1000]))

    def _advance(self):
        """Something that is bound to happen sooner or later. Facts may pile up before a turn."""
        run, dice = self.driver, self._dice
        if run.is_awake and dice.random() < 0.75:
            return "turn", dice.random() < 0.05
        moves = [("turn",)] * run.is_awake + [("end", id) for id in run.flights]
        moves += [self._next_in(interrupt) for interrupt in run.state.interrupts.values()]
        if not run.state.ending:
            moves += [("release", id) for id in run.backing_off]
            if run.state.signal:
                moves.append(("signal", "resume"))
        moves = [move for move in moves if move]
        require(moves, "the run ends: it is stuck", run.state.jobs)
        move = dice.choice(moves)
        return self._signal(move[1]) if move[0] == "signal" else move

    def _next_in(self, interrupt):
        dice, id, waiting = self._dice, interrupt.id, interrupt.waiting
        is_ending = self.driver.state.ending
        if waiting.type == "hold":
            return None if is_ending else ("signal", "retry")
        if interrupt.phase == "opening":
            return "open", id
        if interrupt.phase == "calling":
            return "call", id, dice.random() < 0.15
        if interrupt.verdict:
            return None  # it is the engine's turn
        if is_ending:
            return "decide", id, "cancelled"
        if waiting.child and waiting.child.mode == "await":
            return "report", id, dice.choice(["completed", "failed"])
        return "decide", id, "expired" if dice.random() < 0.1 else "resolved"

    def _meddle(self):
        """Something that need not happen: a signal, or news that is early, repeated or late."""
        run, dice = self.driver, self._dice
        if not run.interrupts or dice.random() < 0.5:
            if self._signals and dice.random() < 0.15:
                return "signal", dice.choice(self._signals[-20:])
            return self._signal(dice.choice(ACTIONS))
        waiting = dice.choice(list(run.interrupts.values())[-3:])
        if waiting.child:
            return "report", waiting.id, "completed"
        if dice.random() < 0.25:
            return "extend", waiting.id
        return "decide", waiting.id, dice.choice(["resolved"] * 6 + ["expired", "cancelled"])

    def _signal(self, action):
        id, force = f"signal-{len(self._signals)}", self._dice.random() < 0.5
        self._signals.append(Signal(id, action, force=force))
        return "signal", self._signals[-1]

    def _compare_with_a_plain_run(self):
        run, plain = self.driver, self._new_driver()
        promise = "rollovers and bursts change nothing"
        for move in run.script:
            seen = len(plain.events)
            try:
                plain.play(*move)
            except (KeyError, ValueError) as error:
                raise Broken(f"{promise}\n  a plain run cannot make the move {move}") from error
            ours, theirs = run.events[seen : len(plain.events)], plain.events[seen:]
            require(ours == theirs, promise, ours, theirs)
        require(len(run.events) == len(plain.events), promise, run.events[len(plain.events) :])
        require(dumps(run.result) == dumps(plain.result), promise, run.result, plain.result)

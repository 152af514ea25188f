"""One seed's run: a random plan, in a world where things happen in a random order."""

import copy
import random
from collections import Counter
from contextlib import contextmanager
from unittest import mock

from flowdrop_temporal.core.stored import FORMAT_VERSION
from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine import flow, preview, report
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.state import Signal, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.jobs.children import ChildReport
from flowdrop_temporal.jobs.verdicts import Verdict
from tests.simulation.ballots import PEOPLE, Ballots
from tests.simulation.graphs import random_plan
from tests.simulation.host import SimulatedHost
from tests.simulation.nodes import BULK, Nodes
from tests.simulation.promises import Broken, require
from tests.simulation.watched_engine import replay

MAX_MOVES = 200_000
ACTIONS = ["pause"] * 4 + ["resume"] * 2 + ["retry"] * 2 + ["cancel"]


class SeedFailed(AssertionError):
    """Its cause is the broken promise, or whatever the engine raised."""

    def __init__(self, seed, world, error):
        super().__init__(
            f"seed {seed} (python -m tests.simulation {world.option}--seed {seed}): {error}"
        )
        self.story = world.story()


def simulate(seeds, world_of=None):
    """Counts what happened, to show that the runs went somewhere."""
    tally = Counter()
    with _small_limits():
        for seed in seeds:
            world = (world_of or World)(seed)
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
    host_of = SimulatedHost
    option = ""  # of the command, which selects this kind of world
    restlessness = 0.05  # the chance that a turn begins with a suggestion to continue as new

    def __init__(self, seed, plan=None, nodes=None):
        self._dice = dice = random.Random(seed)
        self.plan = plan or random_plan(dice)
        self._topology = Topology(self.plan)
        self._nodes = nodes or Nodes(seed, self.plan, trouble=dice.choice([0, 0.03, 0.1, 0.3]))
        self.meddling = dice.choice([0, 0.02, 0.06, 0.25])
        self._launch = {
            "inputs": {"given": dice.choice([1, [0, *BULK]])},
            "max_parallel": dice.choice([1, 2, 100, 100]),
            "earlier": None if seed % 2 else [],  # as in a run whose loops have grown long
        }
        self._signals, self._moves, self._ballots = [], [], Ballots()
        self.host = self.host_of(self._topology, self._new_state(), self._nodes, dice)

    def _new_state(self):
        return State(FORMAT_VERSION, 0.0, changes=list(Change), **copy.deepcopy(self._launch))

    def run(self):
        run, plan = self.host, dumps(self.plan)
        try:
            while run.state.finished is None:
                require(len(self._moves) < MAX_MOVES, "the run ends: it goes on for ever")
                meddles = self._moves and self._dice.random() < self.meddling
                self._play(*(self._meddle() if meddles else self._advance()))
            run.promises.ended(run.state, run.result, run.interrupts, run.children)
            for _ in range(2):  # too late
                self._play(*self._meddle())
                run.engine.settle()
        finally:
            run.tasks.drop_all()
        if run.continuations or run.jobs_in_bursts:
            self._compare_with_a_plain_run()
        require(dumps(self.plan) == plan, "runs can share a plan: this one changed it")

        tally = Counter(entry.type for entry in run.events)
        tally[f"runs {run.result.status}"] = 1
        tally["continued as new"], tally["jobs in bursts"] = run.continuations, run.jobs_in_bursts
        tally["take-overs"] = run.take_overs
        for job in (entry.job for entry in run.events if entry.job):
            tally["jobs in later rounds"] += any(job.rounds.values())
            tally["jobs in nested loops"] += len(job.rounds) > 1 and job.status == "completed"
            tally["called jobs"] += bool(job.parent)
        return tally

    def story(self):
        """The graph, and the last of what happened in it."""
        lines = [
            f"{k.source}.{k.source_port} -> {k.target}.{k.target_port}" for k in self.plan.edges
        ]
        lines += map(repr, self.plan.loops)
        told = self._moves + [(e.time, f"    {e.type} {e.data}") for e in self.host.events]
        told.sort(key=lambda line: line[0])
        return "\n".join(lines + [f"{time:6.0f} {text}" for time, text in told[-60:]])

    def _play(self, move, *details):
        self.host.time += 1
        told = details
        if move in ("resume", "end"):
            told = self.host.errands.get(details[0]) or details[0].__qualname__
        self._moves.append((self.host.time, f"{move} {told}"))
        getattr(self, f"_{move}")(*details)

    # What can happen next.

    def _advance(self):
        """Something that is bound to happen sooner or later. News may pile up before a turn."""
        run, dice = self.host, self._dice
        ready = [("resume", each) for each in run.tasks.ready(run.time)]
        if ready and dice.random() < 0.8:
            return dice.choice(ready)
        moves = ready + [("end", errand) for errand in run.errands] + list(self._from_partners())
        if not run.state.ending:
            if any(k.waiting.answered_by == "retry" for k in run.state.interrupts.values()):
                moves.append(("signal", "retry"))
            if run.state.signal:
                moves.append(("signal", "resume"))
        if (deadlines := run.tasks.deadlines()) and (not moves or dice.random() < 0.2):
            return "sleep", min(deadlines)
        require(moves, "the run ends: it is stuck", run.state.jobs)
        move = dice.choice(moves)
        return self._new_signal(move[1]) if move[0] == "signal" else move

    def _from_partners(self):
        """Once the run is ending, only those that it has told to stop are bound to."""
        run = self.host
        for id, asked in run.interrupts.items():
            needs_votes = run.waits[id].type == "approval" and not self._ballots.is_decided(id)
            if needs_votes and not (asked or run.state.ending):
                yield "vote", id
            elif asked or not run.state.ending:
                yield "decide", id, asked if asked and self._dice.random() < 0.8 else "resolved"
        for run_id, signal in run.children.items():
            if signal == "cancel":
                yield "report", run_id, "cancelled"
            elif signal == "resume" and not run.state.ending:
                yield "report", run_id, self._dice.choice(["completed", "failed"])

    def _meddle(self):
        """Something that need not happen: a signal, or news that is early, repeated or late."""
        run, dice = self.host, self._dice
        if dice.random() < 0.02:
            return ("cancel_in_temporal",)
        if not run.waits or dice.random() < 0.5:
            if self._signals and dice.random() < 0.15:
                return "signal", dice.choice(self._signals[-20:])
            return self._new_signal(dice.choice(ACTIONS))
        waiting = dice.choice(list(run.waits.values())[-3:])
        if (run_id := waiting.shown().child_run_id) in run.children:
            return "report", run_id, "completed"
        if waiting.type == "approval" and dice.random() < 0.7:
            return "vote", waiting.id
        if waiting.id not in run.promises.created:
            return self._new_signal(dice.choice(ACTIONS))
        if dice.random() < 0.25:
            return "extend", waiting.id
        return "decide", waiting.id, dice.choice(["resolved"] * 6 + ["expired", "cancelled"])

    def _new_signal(self, action):
        id, force = f"signal-{len(self._signals)}", self._dice.random() < 0.5
        self._signals.append(Signal(id, action, force=force))
        return "signal", self._signals[-1]

    # The moves.

    def _resume(self, coroutine):
        run, dice = self.host, self._dice
        run.suggests_continue_as_new = dice.random() < self.restlessness
        run.is_full = dice.random() < 0.05
        run.resume(coroutine)

    def _end(self, errand):
        del self.host.errands[errand]

    def _sleep(self, until):
        self.host.time = max(self.host.time, until)

    def _signal(self, signal):
        self.host.engine.request(signal)

    def _cancel_in_temporal(self):
        self.host.temporals_cancel = Signal("temporal-cancel", "cancel", force=True)

    def _decide(self, id, status):
        run = self.host
        value = {"z": run.time, "a": [10**30, "é"]} if status == "resolved" else None
        run.interrupts.pop(id, None)
        decisions = self._ballots.decisions(id)
        run.engine.closed(Verdict(id, status, run.time, value, decisions=decisions))

    def _vote(self, id):
        run, name, is_yes = self.host, self._dice.choice(PEOPLE), self._dice.random() < 0.85
        if news := self._ballots.cast(run.waits[id], name, is_yes, run.time):
            run.engine.heard(news)

    def _report(self, run_id, status):
        self.host.children.pop(run_id, None)
        self.host.engine.reported(ChildReport(run_id, status, {"at": self.host.time}))

    def _extend(self, id):
        self.host.engine.extended(id, self.host.time + 600)

    def _compare_with_a_plain_run(self):
        run, promise = self.host, "continuing as new and bursts change nothing"
        try:
            for plain, ours, theirs in replay(run.script, self._topology, self._new_state()):  # noqa: B007
                require(ours == theirs, promise, ours, theirs)
        except (KeyError, ValueError) as error:
            raise Broken(f"{promise}\n  a plain run cannot make the same moves") from error
        require(run.events == plain.journal, promise, run.events[-5:], plain.journal[-5:])
        theirs = report.result("run", self.plan, plain.state)
        require(dumps(run.result) == dumps(theirs), promise, run.result, theirs)

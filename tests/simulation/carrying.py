"""A random plan is broken off anywhere, carried on, broken off again, and so on to its end.

The nodes here give what follows from their inputs alone, so that runs can be compared.
"""

import random
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import count

from flowdrop_temporal.core.stored import FORMAT_VERSION
from flowdrop_temporal.engine import report
from flowdrop_temporal.engine.carrying.entries import Entries
from flowdrop_temporal.engine.carrying.keeper import Keeper
from flowdrop_temporal.engine.carrying.ledger import Ledger
from flowdrop_temporal.engine.carrying.records import Page, digest
from flowdrop_temporal.engine.catching_up import Ran
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.run_loop import RunLoop
from flowdrop_temporal.engine.state import Signal, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import FOREACH
from flowdrop_temporal.jobs.carrying import Keeping, Source
from flowdrop_temporal.jobs.keys import job_key, launch_key
from flowdrop_temporal.jobs.outcomes import Call, Calling, Completed, Failed, Iterating
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.jobs.waits import KINDS
from flowdrop_temporal.protocol.payloads import pack, unpack
from tests.simulation.graphs import random_plan
from tests.simulation.tasks import Pause, Tasks

_IDS = count()


class ContinueAsNew(Exception):
    pass


def plan_of(seed):
    plan = random_plan(random.Random(seed))

    def fitted(node):
        executor = FOREACH if node.type == "foreach" else node.executor
        is_pure = node.type == "foreach" or (node.pure or node.type == "wait")
        gate = "skip" if is_pure else node.gate
        return replace(node, executor=executor, pure=is_pure, gate=gate, hold=False)

    # Without a version, the run cannot tell that its source had the same plan.
    return replace(plan, nodes=[fitted(node) for node in plan.nodes], version="same" * (seed % 2))


class Outside:
    """What all runs of one chain have done to the world, by the place of each job."""

    def __init__(self):
        self.effects, self.answers, self.keys = Counter(), Counter(), {}


class Run:
    """One run and its host. `trouble` is the chance that a move breaks it off."""

    def __init__(self, seed, plan, dice, outside, ledger=None, trouble=0, hurried=()):
        self._seed, self._dice, self._outside, self._ledger = seed, dice, outside, ledger
        self._trouble, self.topology, self.key = trouble, Topology(plan), launch_key(next(_IDS))
        self.state = State(FORMAT_VERSION, 0.0, {"given": 1}, changes=list(Change))
        self._hurried = hurried  # these nodes take no longer than a kept job does
        self.partners, self.engines, self.time = self, [], 0
        self._tasks, self._errands, self._prompts, self._is_restless = Tasks(), {}, {}, False
        self._begin()

    def _begin(self):
        self.engine = Engine(self.topology, self.state, lambda: self.time)
        self.engines.append(self.engine)
        self._keeper = self._ledger is not None and Keeper(self.engine, self, self.key)
        self._tasks.spawn(RunLoop(self.engine, self).run())

    def play(self):
        """Play until the run has ended, or is terminated."""
        dice = self._dice
        while self.state.finished is None:
            self.time += 1
            self._is_restless = dice.random() < 0.05
            if ready := self._tasks.ready(self.time):
                self._resume(ready[0])
            elif dice.random() < self._trouble / 2:
                if dice.random() < 0.5:
                    break
                self.engine.request(Signal(f"cancel-{self.time}", "cancel"))
            elif moves := [*self._errands, *self._prompts]:
                self._end(dice.choice(moves))
            else:
                self.time = min(self._tasks.deadlines())
        self._tasks.drop_all()
        return self

    def _resume(self, coroutine):
        try:
            self._tasks.resume(coroutine)
        except ContinueAsNew:
            self._tasks.drop_all()
            self.state = unpack(pack(self.state), State)
            self._is_restless = False
            self._begin()

    def _end(self, move):
        if self._errands.pop(move, None):
            return
        self._outside.answers[self._prompts.pop(move)] += 1
        self.engine.closed(Verdict(move, "resolved", self.time, True))

    @property
    def result(self):
        found = report.result("run", self.topology.plan, self.state)
        return found.status, found.outputs, found.results

    def hand_over(self, ledger, plan):
        entries = Entries(self.key)
        for engine in self.engines:
            entries.read(engine, engine, masks_for_good=False, end=float("inf"))
        entries.close(self.engine)
        ledger.add(entries, self.state)
        ledger.pass_to(Source("run"), Topology(plan))

    # The nodes.

    def _outcome(self, task):
        node, place = task.node, task.call_path or (task.node.id, task.repeat)
        value = zlib.crc32(digest([self._seed, node.id, task.inputs, task.results]).encode())
        dice = random.Random(value)
        if node.gate == "ask" and not (task.consent or node.id in self._hurried):
            return self._ask("gate", place, task)
        if task.only_asks:
            return Completed()
        if not node.pure:
            key = task.key or job_key(self.key, task)
            assert self._outside.keys.setdefault(place, key) == key, f"{place} has a new key"
        if self._dice.random() < self._trouble and not (task.call_path or task.answered):
            return Failed("broken", "exception", escaped=True)
        if node.type == "foreach":
            return Iterating([value + n for n in range(dice.choice([0, 1, 2, 3]))])
        if node.type == "wait" and not (task.answered or node.id in self._hurried):
            return self._ask("confirmation", place, task)
        is_caller = zlib.crc32(f"{self._seed} {node.id}".encode()) % 6 == 0
        if node.type == "work" and is_caller and not task.call_path and (task.notes or 0) < 2:
            nodes = [k.id for k in self.topology.plan.nodes if k.type in ("work", "wait")]
            calls = [
                Call(f"c{n}", id, {"a": value}) for n, id in enumerate(dice.choices(nodes, k=2))
            ]
            return Calling(calls, (task.notes or 0) + 1)
        if not node.pure:
            self._outside.effects[place] += 1
        if self.topology.handles_errors(node.id) and not task.results and dice.random() < 0.5:
            return Failed("no", "bad")
        decision = dice.choice([["Yes"], ["Yes"], ["No"]])
        branches = {"active_branches": decision, "Yes": value, "No": value} if node.branches else {}
        update = {"state_update": {"data": {node.id: value}}} if "__data__" in node.ports else {}
        return Completed({"v": value} | branches | update)

    def _ask(self, type, place, task):
        asked = f"{place} {type} {digest(task.inputs)}"
        return KINDS[type](id=f"prompt-{next(_IDS)}", message=asked)

    # The host of the keeper.

    async def recall(self, place):
        await self._errand()
        ledger, records = self._ledger, []
        for entry in ledger.entries_from(place, self._dice.choice([1, 3, 100])):
            engine, seq = entry.at or (None, 0)
            job = engine and engine.journal[seq - engine.journal[0].seq].job
            records.append(ledger.record(entry, job))
        page = Page(records, Keeping(ledger.counts()) if place is None else None)
        return unpack(pack(page), Page)

    async def run_alone(self, task):
        if task.node.id not in self._hurried:
            await self._errand()
        return self._outcome(task)

    # The host of the run loop.

    async def _errand(self):
        self._errands[errand := f"errand-{next(_IDS)}"] = True
        await Pause(lambda: errand not in self._errands)

    async def run_task(self, task):
        if self._keeper and not self._keeper.is_done:
            return Ran([await self._keeper.outcome(task)])
        return Ran([await self.run_alone(task)])

    def has_room_for_a_job(self):
        if self._hurried and self.engine.running and self._dice.random() < 0.3:
            return False  # as while another job is looked up
        return not (self._keeper and self._keeper.is_looking_up)

    def spawn(self, work):
        self._tasks.spawn(work)

    async def until(self, condition, *, deadline, summary=None):
        if not (pause := Pause(condition, deadline)).is_over(self.time):
            await pause

    async def next_turn(self, is_there_news):
        await Pause(is_there_news)

    async def publish(self):
        pass

    def cancel_request(self):
        return None

    def should_continue_as_new(self):
        return self._is_restless

    def continue_as_new(self):
        raise ContinueAsNew

    def reserve_room(self, task):
        pass

    task_returned = release_room = reserve_room

    async def create_interrupt(self, interrupt, when_gone):
        self._prompts[interrupt.id] = interrupt.waiting.message

    async def ask_to_cancel(self, interrupt):
        with suppress(KeyError):
            if self._dice.random() < 0.3:  # the answer wins the race
                self._end(interrupt.id)
            del self._prompts[interrupt.id]
        return False

    async def wait_on(self, interrupt, is_over, deadline, when_gone):
        await self.until(is_over, deadline=deadline)


def carry_on(seed):
    """Check one seed's promises, and count what happened."""
    plan, dice, tally = plan_of(seed), random.Random(seed), Counter()
    if (clean := Run(seed, plan, dice, Outside()).play().result)[0] != "completed":
        return tally
    outside, ledger = Outside(), Ledger()
    run = Run(seed, plan, dice, outside, trouble=dice.choice([0.05, 0.2])).play()
    for trouble in (0.1, 0.05, 0):
        if run.result[0] == "completed":
            break
        tally[run.result[0] if run.state.finished else "terminated"] += 1
        run.hand_over(ledger, plan)
        run = Run(seed, plan, dice, outside, ledger, trouble).play()
        jobs = [entry.job for engine in run.engines for entry in engine.journal if entry.job]
        tally["kept jobs"] += sum(job.is_kept for job in jobs)
        tally["kept calls"] += sum(job.is_kept for job in jobs if job.parent)
        tally["kept in later rounds"] += sum(job.is_kept for job in jobs if job.repeat)

    assert max(outside.effects.values(), default=0) <= 1, f"an effect repeats: {outside.effects}"
    assert max(outside.answers.values(), default=0) <= 1, f"asked twice: {outside.answers}"
    if run.result == clean:
        tally["as a clean run"] += 1
    else:
        orders = ([k.id for k in plan.nodes if dice.random() < 0.5] for _ in range(200))
        others = (Run(seed, plan, dice, Outside(), hurried=k).play().result for k in orders)
        assert any(each != clean for each in others), "no race explains the run's other result"
    return tally

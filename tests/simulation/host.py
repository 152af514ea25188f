"""Stands where Temporal does in production, for the same run loop and the same kinds of wait.

Whatever takes a round trip there is an errand here, which ends when the world picks it.
"""

from copy import deepcopy

from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine import catching_up, preview, report
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.run_loop import RunLoop
from flowdrop_temporal.engine.state import State
from flowdrop_temporal.jobs.children import ChildReport
from flowdrop_temporal.jobs.outcomes import Completed, Failed
from flowdrop_temporal.protocol.payloads import pack, unpack
from tests.simulation.promises import Promises, require
from tests.simulation.tasks import Pause, Tasks
from tests.simulation.watched_engine import watched


class ContinueAsNew(Exception):
    pass


class SimulatedHost:
    promises_of = Promises

    def __init__(self, topology, state, nodes, dice):
        self.topology, self.state, self._nodes, self._dice = topology, state, nodes, dice
        self.partners, self.tasks = self, Tasks()
        self.time, self.script, self.events = state.started, [], []
        self.promises = self.promises_of(topology.plan, state.max_parallel)
        self.errands = {}  # what each is, by an object that stands for it
        self.waits = {}  # all that the run has opened, by interrupt id
        self.interrupts = {}  # the open ones' workflows: what each was asked for last, by id
        self.children = {}  # the open sub-workflows: the last signal to each, by run id
        self.temporals_cancel, self.suggests_continue_as_new, self.is_full = None, False, False
        self.continuations = self.jobs_in_bursts = self.take_overs = 0
        self._twin = None
        self._in_flight = {}  # tasks, by job id
        self._made_for = {}  # each outcome with the task that it came from, by the outcome's id
        self._begin()

    def _begin(self):
        engine = Engine(self.topology, self.state, lambda: self.time)
        self._prepare(engine)
        self.engine, self._read = watched(engine, self.script, self._before, self._after), 0
        self.tasks.spawn(RunLoop(self.engine, self).run())
        self._check()

    def _prepare(self, engine):
        """What a new execution does with its engine before the loop begins."""

    def resume(self, coroutine):
        try:
            self.tasks.resume(coroutine)
        except ContinueAsNew:
            self.tasks.drop_all()
            self.errands.clear()
            self.state = unpack(pack(self.state), State)
            self.suggests_continue_as_new, self.continuations = False, self.continuations + 1
            self._begin()

    @property
    def result(self):
        return report.result("run", self.topology.plan, self.state)

    # What the promises are told.

    def _before(self, name, *arguments):
        if self._twin:
            self._compare_with_the_twin()
        if name == "finish":
            job_id, outcome = arguments
            task = self._in_flight.pop(job_id)
            made_for = self._made_for.pop(id(outcome), (task,))[0]
            require(made_for == task, "the preview went where the engine does not", made_for, task)
            self.promises.returned(task, outcome)
        elif name == "closed" and arguments[0].interrupt_id in self.waits:
            self.promises.decided(arguments[0], self.waits[arguments[0].interrupt_id])
        elif name == "heard":
            self.promises.heard(arguments[0])
        elif name == "reported":
            self.promises.reported(arguments[0], self.state, self.time)

    def _after(self, name, answer, *arguments):
        if name == "request":
            self.promises.signal_answered(arguments[0], answer)
        elif name == "finish" and answer:
            self.waits[answer.id] = answer.waiting
        elif name == "next_task" and answer:
            self._in_flight[answer.job_id] = answer
        self._check()
        if name == "next_task" and answer:
            self.promises.started(answer, list(self._in_flight.values()))

    def _check(self):
        entries, self._read = self.engine.journal[self._read :], len(self.engine.journal)
        self.events += entries
        self.promises.announced(entries)
        opening = [k.job_id for k in self.state.interrupts.values() if k.phase != "waiting"]
        self.promises.in_flight([*self._in_flight, *opening], self.state)

    async def _errand(self, what):
        self.errands[errand := object()] = what
        await Pause(lambda: errand not in self.errands)

    # The host.

    def spawn(self, work):
        self.tasks.spawn(work)

    async def until(self, condition, *, deadline, summary=None):
        if not (pause := Pause(condition, deadline)).is_over(self.time):
            await pause

    async def next_turn(self, is_there_news):
        await Pause(is_there_news)

    async def publish(self):
        if self._dice.random() < 0.05:  # as when it has webhooks to hand over
            await self._errand("publish")

    def cancel_request(self):
        return self.temporals_cancel

    def should_continue_as_new(self):
        return self.suggests_continue_as_new

    def continue_as_new(self):
        require(not self._in_flight, "a job is never cut off", self._in_flight)
        raise ContinueAsNew

    def has_room_for_a_job(self):
        return not (self.is_full and self.engine.running)

    def reserve_room(self, task):
        pass

    task_returned = release_room = reserve_room

    async def run_task(self, task):
        tasks, reached = [task], None
        is_burst = preview.can_begin_a_burst(task) and self._dice.random() < 0.9
        if is_burst and preview.has_pure_work_after(self.engine, task):
            tasks, reached = self._burst(task)
        revision = self.engine.revision
        await self._errand(f"job {task.job_id}")
        outcomes = [self._nodes.run(each) for each in tasks]
        self._made_for |= {id(o): (each, o) for each, o in zip(tasks, outcomes, strict=True)}
        if self.engine.revision == revision and not self.temporals_cancel:
            self.jobs_in_bursts += len(tasks) - 1
            if reached and catching_up.can_take_over(preview.light_copy(self.engine), reached):
                self._expect_a_take_over(task, outcomes)
        return catching_up.Ran(outcomes, reached)

    def _burst(self, task):
        """The tasks that a copy of the run comes to, and its state if it stopped in time."""
        state = unpack(pack(preview.light_copy(self.engine)), State)
        copy, tasks = preview.Preview(self.topology, state, lambda: self.time + 0.5), [task]
        budget = self._dice.choice([2 + state.seq % 9, 2, 1000])
        while len(tasks) <= budget and not (state.seq % 2 and copy.is_at_end_of_window):
            if not (task := copy.after(task, self._nodes.run(task))):
                return tasks, None
            tasks.append(task)
        reached = copy.reached() if self.state.earlier is None else None
        return tasks, reached and unpack(pack(reached), State)

    def _expect_a_take_over(self, first, outcomes):
        """Have a twin of the engine decide each job. It is the twin that tells the promises."""
        ours = self.engine, self.state, self._read
        self.state = deepcopy(self.state)
        twin = Engine(self.topology, self.state, lambda: self.time)
        self.engine, self._read = watched(twin, self.script, self._before, self._after), 0
        catching_up.decide_again(twin, first.job_id, outcomes[:-1])
        self.engine, self.state, self._read = ours
        self._twin, self.take_overs = twin, self.take_overs + 1

    def _compare_with_the_twin(self):
        twin, self._twin, promise = self._twin, None, "taking over changes nothing"
        require(dumps(self.state) == dumps(twin.state), promise, self.state, twin.state)
        events = list(self.engine.events(after=twin.journal[0].seq - 1))
        require(dumps(events) == dumps(twin.journal), promise, events, twin.journal)

    async def call_out(self, task):
        self.promises.calling(task, is_created=task.calling.id in self.promises.created)
        await self._errand(f"call {task.calling.id}")
        return Failed("hung up", "network", True) if self._dice.random() < 0.15 else Completed()

    async def call_team_activity(self, call, label):
        await self._errand(f"activity {call['name']}")
        return Completed({"v": call["name"]})

    # Its partners.

    async def create_interrupt(self, interrupt, when_gone):
        await self._errand(f"create {interrupt.id}")
        self.interrupts[interrupt.id] = None
        self.promises.created.add(interrupt.id)

    async def start_child(self, interrupt, child, when_gone):
        if self._dice.random() < 0.05:
            return ChildReport(child.run_id, "failed", error="it is too large")
        await self._errand(f"start {child.run_id}")
        if child.mode != "forget":
            self.children[child.run_id] = "resume"
        return ChildReport(child.run_id, "running")

    async def ask_to_expire(self, interrupt, deadline):
        return await self._tell(self.interrupts, interrupt.id, "expired")

    async def ask_to_cancel(self, interrupt):
        return await self._tell(self.interrupts, interrupt.id, "cancelled")

    async def signal_child(self, run_id, action):
        return await self._tell(self.children, run_id, action)

    async def _tell(self, partners, id, what):
        await self._errand(f"tell {id} {what}")
        if id in partners and partners[id] != "cancel":
            partners[id] = what
        return id in partners

    async def wait_on(self, interrupt, is_over, deadline, when_gone):
        await self.until(is_over, deadline=deadline)

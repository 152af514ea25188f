"""Drives the engine as `durable/` does, with no Temporal. Each public method is one move.

A driver keeps the script of its moves, with rollovers left out and bursts written job by job.
So another driver can make the same run with neither.
"""

from dataclasses import dataclass, field

from flowdrop_temporal.engine import preview, report
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import State
from flowdrop_temporal.jobs.children import ChildReport
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.tasks import Task
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.workflows.run import bursts
from tests.simulation.promises import Promises, require


@dataclass
class Flight:
    """An activity under way. A burst holds the tasks that its preview went on to."""

    task: Task
    revision: int = 0
    ahead: list[Task] = field(default_factory=list)


class Driver:
    def __init__(self, topology, state, nodes):
        self.topology, self.state, self._nodes = topology, state, nodes
        self.time, self.script, self.events = state.started, [], []
        self.engine = Engine(topology, state, lambda: self.time)
        self.promises = Promises(topology.plan, state.max_parallel)
        self.flights = {}  # by job id
        self.backing_off = []  # job ids
        self.interrupts = {}  # all that it has been asked to open, by id
        self.rollovers = self.jobs_in_bursts = 0
        self._seen = None  # the revision at which the run's loop went to sleep
        self._read = 0  # of the engine's journal
        self._observe()

    @property
    def is_awake(self):
        return self.engine.revision != self._seen

    @property
    def result(self):
        return report.result("run", self.topology.plan, self.state)

    def play(self, time, move, *details):
        self.time = time
        self.script.append((time, move, *details))
        getattr(self, move)(*details)
        self._observe()

    def _observe(self):
        entries, self._read = self.engine.journal[self._read :], len(self.engine.journal)
        self.events += entries
        self.promises.announced(entries)
        opening = [
            each.job_id for each in self.state.interrupts.values() if each.phase != "waiting"
        ]
        self.promises.in_flight([*self.flights, *opening], self.state)

    # The run's loop.

    def turn(self, draining=False):
        while not (draining and self.engine.running) and (task := self.engine.next_task()):
            self._start(task)
        self.engine.settle()
        self._seen = self.engine.revision

    def _start(self, task):
        self.flights[task.job_id] = Flight(task)
        self._observe()
        self.promises.started(task, [flight.task for flight in self.flights.values()])

    def end(self, job_id):
        """An activity returns."""
        flight = self.flights[job_id]
        task = flight.task
        for foreseen in flight.ahead if self.engine.revision == flight.revision else ():
            self._finish(task)
            task = self.engine.next_task()
            require(task == foreseen, "the preview went where the engine does not", foreseen, task)
            self._start(task)
            self.script += [(self.time, "turn"), (self.time, "end", task.job_id)]
            self.jobs_in_bursts += 1
        job = self.state.jobs[task.job_id]
        if interrupt := self._finish(task):
            self.interrupts[interrupt.id] = interrupt.waiting
        self._back_off(job)

    def _back_off(self, job):
        if job.not_before is not None:
            self.backing_off.append(job.id)

    def _finish(self, task):
        outcome = self._nodes.run(task)
        del self.flights[task.job_id]
        self.promises.returned(task, outcome)
        return self.engine.finish(task.job_id, outcome)

    def release(self, job_id):
        self.backing_off.remove(job_id)
        self.engine.release(job_id)

    def signal(self, signal):
        self.promises.judged(signal, self.engine.request(signal))

    # Waits.

    def open(self, id):
        self.engine.opened(self.state.interrupts[id])

    def call(self, id, fails):
        """The outbound call returns."""
        interrupt = self.state.interrupts[id]
        self.promises.calling(self.engine.task(interrupt.job_id))
        if fails:
            self.decide(id, "cancelled")
        job = self.state.jobs[interrupt.job_id]
        self.engine.called(interrupt, Failed("hung up", "network", True) if fails else None)
        self._back_off(job)

    def decide(self, id, status):
        value = {"z": self.time, "a": [10**30, "é"]} if status == "resolved" else None
        verdict = Verdict(id, status, self.time, value)
        self.promises.decided(verdict, self.interrupts[id])
        self.engine.closed(verdict)

    def report(self, id, status):
        """A sub-workflow ends."""
        waiting = self.interrupts[id]
        ended = ChildReport(waiting.child.run_id, status, {"at": self.time})
        if waiting.child.mode == "await":
            self.promises.decided(Verdict(id, "resolved", self.time, vars(ended)), waiting)
        self.engine.reported(ended)

    def extend(self, id):
        self.engine.extended(id, self.time + 600)

    # What callers must not be able to notice.

    def roll_over(self):
        if self.engine.running or self.state.ending or not self.state.jobs:
            return
        self.state = state = unpack(pack(self.state), State)
        self.engine = Engine(self.topology, state, lambda: self.time)
        self.backing_off = [job.id for job in state.jobs.values() if job.not_before is not None]
        self._seen, self._read = None, 0
        self.rollovers += 1

    def burst(self, job_id, budget):
        """Make an activity that has just been started a burst, of at most `budget` more jobs."""
        flight = self.flights[job_id]
        task, flight.revision = flight.task, self.engine.revision
        if bursts.can_run(task) and preview.has_pure_work_after(self.engine, task):
            state = unpack(pack(preview.light_copy(self.engine)), State)
            copy = preview.Preview(self.topology, state, lambda: self.time + 0.5)
            while len(flight.ahead) < budget and (task := copy.after(task, self._nodes.run(task))):
                flight.ahead.append(task)

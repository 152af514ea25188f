"""Runs a burst: consecutive pure jobs in one activity, each by the same code as a single job.

A node that is a plain function, not a coroutine, needs a thread. On a busy worker, each switch of
threads waits for the GIL far longer than a job takes. So consecutive plain jobs stay in one thread,
together with the copy of the engine that chooses the next job.
"""

import asyncio
import json
import time
from contextlib import nullcontext, suppress
from functools import lru_cache
from typing import Protocol

from flowdrop_temporal.core.values import PortValues, dumps
from flowdrop_temporal.engine.preview import LONG_BURST, Preview
from flowdrop_temporal.engine.state import State
from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.jobs.tasks import Outcome, RunInfo, Task
from flowdrop_temporal.nodes.runner import JobRunner
from flowdrop_temporal.protocol.activities import BurstReply, BurstRequest, JobReply
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.workflows.run.shared_plans import shared

BURST_BYTES = 200_000

_BYTES_AROUND_OUTPUTS = size(pack(JobReply(Completed({"": 0}, stop=True))))

_SCALARS = (int, float, bool, type(None))

LEEWAY = 4
"""How many times its budget of CPU time a burst may take by the clock.

The budget is CPU time because a busy worker would otherwise do little but begin bursts.
"""

HUNG_AFTER = 60
"""Seconds after which a burst returns what it has.

The slow job then runs alone, under its own timeout.
"""


class PureWork(Protocol):
    """Gives a burst its tasks, one after the other."""

    run: RunInfo  # that of the task that was given last

    def first(self) -> Task | None: ...

    def after(self, task: Task, outcome: Outcome, count: int, *, is_last: bool) -> Task | None:
        """Take an outcome that has `count` bytes, and give the next task if the burst can go on."""


class BurstRunner:
    """Runs a worker's bursts, and limits how many run at once."""

    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner
        # Two bursts run at once. More would share the same GIL, and slow workflow tasks until the
        # deadlock detector fails them. Each event loop gets its own semaphore, because a semaphore
        # serves only one loop and a plugin can outlive its loop.
        self._semaphore_of = lru_cache(1)(lambda _loop: asyncio.Semaphore(2))

    async def run(self, request: BurstRequest, *, is_local: bool) -> BurstReply:
        if not (request.plan and request.state):
            return BurstReply([await self._runner.run(request.run, request.task)])
        jobs = _JobsOfOneRun(request, Preview(shared(request.plan), request.state, time.time))
        await self.work_on(jobs, request.seconds, is_local=is_local)
        if not jobs.outcomes:
            raise TimeoutError
        reached = jobs.reached  # read first, as a thread that hung may still add an outcome
        return BurstReply(list(jobs.outcomes), reached=reached)

    async def work_on(self, work: PureWork, seconds: float, *, is_local: bool = False) -> None:
        """Run the work's tasks for about `seconds`.

        A local activity skips the queue, as it is short and its workflow task has a timeout.
        """
        async with nullcontext() if is_local else self._semaphore_of(asyncio.get_running_loop()):
            with suppress(TimeoutError):
                async with asyncio.timeout(HUNG_AFTER):
                    await _Burst(self._runner, work, seconds).run()


class _Burst:
    """One burst in progress, which ends when its time or its work runs out."""

    def __init__(self, runner: JobRunner, work: PureWork, seconds: float) -> None:
        self._runner, self._work, self._task = runner, work, _with_own_inputs(work.first())
        self._seconds_left, self._deadline = seconds, time.monotonic() + LEEWAY * seconds

    async def run(self) -> None:
        while self._task:
            if self._runner.is_plain(self._task.node):
                await self._runner.in_one_thread(self._run_consecutive(plain=True))
            else:
                await self._run_consecutive(plain=False)

    async def _run_consecutive(self, *, plain: bool) -> None:
        """Values go through JSON both ways, as between activities, so jobs share no object."""
        runner, work, now = self._runner, self._work, time.thread_time()
        while (task := self._task) and runner.is_plain(task.node) == plain:
            outcome, count = _through_json(await runner.run(work.run, task))
            began, now = now, time.thread_time()
            self._seconds_left -= now - began
            is_last = self._seconds_left < 0 or time.monotonic() > self._deadline
            following = work.after(task, outcome, count, is_last=is_last)
            self._task = None if is_last else _with_own_inputs(following)


class _JobsOfOneRun:
    """The `PureWork` of a run's burst, which ends when its bytes or the pure jobs run out."""

    def __init__(self, request: BurstRequest, preview: Preview) -> None:
        self.run, self._first, self._preview = request.run, request.task, preview
        self.outcomes: list[Outcome] = []
        self.reached: State | None = None
        self._bytes, self._takes_over = 0, request.takes_over

    def first(self) -> Task:
        return self._first

    def after(self, task: Task, outcome: Outcome, count: int, *, is_last: bool) -> Task | None:
        self._bytes += count
        if self.outcomes and self._bytes > self.run.max_bytes:
            return None  # the job is pure, so it can run again as the first of the next burst
        self.outcomes.append(outcome)
        is_long = self._takes_over and len(self.outcomes) >= LONG_BURST
        is_last = is_last or self._bytes > BURST_BYTES
        if not (is_last or (is_long and self._preview.is_at_end_of_window)):
            return self._preview.after(task, outcome)
        state = self._preview.reached() if is_long else None
        # The state repeats the results that a `foreach` has collected, and must not fill a history.
        if state and size(pack(state)) <= min(self._bytes / 4, self.run.max_bytes - self._bytes):
            self.reached = state
        return None


def _with_own_inputs(task: Task | None) -> Task | None:
    if task and not _are_scalars(task.inputs):
        task.inputs.update(json.loads(dumps(task.inputs)))  # the dict is the task's own
    return task


def _are_scalars(values: PortValues) -> bool:
    """Whether the values need no copy: nobody can change them, and JSON gives them back as is."""
    for value in values.values():
        if type(value) not in _SCALARS and not (type(value) is str and value.isascii()):
            return False
    return True


def _through_json(outcome: Outcome) -> tuple[Outcome, int]:
    """A copy of the outcome, and its size in a reply. Most are completed, and need no parser."""
    if isinstance(outcome, Completed):
        outputs = dumps(outcome.outputs)
        if not _are_scalars(outcome.outputs):
            outcome = Completed(json.loads(outputs), outcome.stop, outcome.usage)
        return outcome, len(outputs) + _BYTES_AROUND_OUTPUTS
    reply = pack(JobReply(outcome))
    return unpack(reply, JobReply).outcome, size(reply)

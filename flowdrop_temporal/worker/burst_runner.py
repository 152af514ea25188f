"""Runs a burst: consecutive pure jobs in one activity, each by the same code as a single job.

A node that is a plain function, not a coroutine, needs a thread. On a busy worker, each switch of
threads waits for the GIL far longer than a job takes. So consecutive plain jobs stay in one thread,
together with the copy of the engine that chooses the next job.
"""

import asyncio
import json
import time
from contextlib import nullcontext
from functools import lru_cache

from flowdrop_temporal.core.values import PortValues, dumps
from flowdrop_temporal.engine.preview import Preview
from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.jobs.tasks import Outcome, Task
from flowdrop_temporal.nodes.runner import JobRunner
from flowdrop_temporal.protocol.activities import BurstRequest, JobReply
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


class BurstRunner:
    """Runs a worker's bursts, and limits how many run at once."""

    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner
        # Two bursts run at once. More would share the same GIL, and slow workflow tasks until the
        # deadlock detector fails them. Each event loop gets its own semaphore, because a semaphore
        # serves only one loop and a plugin can outlive its loop.
        self._semaphore_of = lru_cache(1)(lambda _loop: asyncio.Semaphore(2))

    async def run(self, request: BurstRequest, *, is_local: bool) -> list[Outcome]:
        """Run one burst.

        A local one skips the queue, as it is short and its workflow task has a timeout.
        """
        if not (request.plan and request.state):
            return [await self._runner.run(request.run, request.task)]
        async with nullcontext() if is_local else self._semaphore_of(asyncio.get_running_loop()):
            preview = Preview(shared(request.plan), request.state, time.time)
            burst = _Burst(self._runner, request, preview)
            try:
                async with asyncio.timeout(HUNG_AFTER):
                    await burst.run()
            except TimeoutError:
                if not burst.outcomes:
                    raise
            return list(burst.outcomes)


class _Burst:
    """One burst in progress, which ends when its time, its bytes or the pure jobs run out."""

    def __init__(self, runner: JobRunner, request: BurstRequest, preview: Preview) -> None:
        self._task: Task | None = request.task
        self.outcomes: list[Outcome] = []
        self._runner, self._run, self._preview = runner, request.run, preview
        self._seconds_left, self._bytes = request.seconds, 0
        self._deadline = time.monotonic() + LEEWAY * request.seconds

    async def run(self) -> None:
        while self._task:
            if self._runner.is_plain(self._task.node):
                await self._runner.in_one_thread(self._run_consecutive(plain=True))
            else:
                await self._run_consecutive(plain=False)

    async def _run_consecutive(self, *, plain: bool) -> None:
        while (task := self._task) and self._runner.is_plain(task.node) == plain:
            began = time.thread_time()
            self._task = self._after(task, await self._runner.run(self._run, task))
            self._seconds_left -= time.thread_time() - began
            if self._seconds_left < 0 or time.monotonic() > self._deadline:
                self._task = None

    def _after(self, task: Task, outcome: Outcome) -> Task | None:
        """Record a job's outcome, and return the next task if the burst can go on.

        Values go through JSON both ways, as they do between activities, so jobs share no object.
        """
        outcome, count = _through_json(outcome)
        self._bytes += count
        if self.outcomes and self._bytes > self._run.max_bytes:
            return None  # the job is pure, so it can run again as the first of the next burst
        self.outcomes.append(outcome)
        if self._bytes > BURST_BYTES or not (following := self._preview.after(task, outcome)):
            return None
        if not _are_scalars(following.inputs):
            following.inputs.update(json.loads(dumps(following.inputs)))  # the dict is its own
        return following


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
            outcome = Completed(json.loads(outputs), outcome.stop)
        return outcome, len(outputs) + _BYTES_AROUND_OUTPUTS
    reply = pack(JobReply(outcome))
    return unpack(reply, JobReply).outcome, size(reply)

"""The inside of a burst: consecutive pure jobs, each through the same code as a job on its own.

Plain functions need a thread. On a busy worker, each hand-over between threads waits for the GIL
far longer than a job takes, so a stretch of them stays in one thread, with the engine's copy.
"""

import dataclasses
import json
import time

from flowdrop_temporal.durable.messages import BurstRequest, JobReply
from flowdrop_temporal.durable.wire import pack, size, unpack
from flowdrop_temporal.engine.preview import Preview
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.jobs import Outcome, Task
from flowdrop_temporal.nodes.runner import JobRunner
from flowdrop_temporal.values import dumps

BURST_BYTES = 200_000

LEEWAY = 4
"""A burst's seconds are CPU time, or a busy worker would do little else than begin bursts.
By the clock, it may take this many times as long."""


async def run_burst(runner: JobRunner, request: BurstRequest) -> list[Outcome]:
    if not (request.plan and request.state):
        return [await runner.run(request.run, request.task)]
    burst = _Burst(runner, request, Preview(Topology(request.plan), request.state, time.time))
    while burst.task:
        if runner.is_plain(burst.task.step):
            await runner.in_one_thread(burst.stretch(plain=True))
        else:
            await burst.stretch(plain=False)
    return burst.outcomes


class _Burst:
    def __init__(self, runner: JobRunner, request: BurstRequest, preview: Preview) -> None:
        self.task: Task | None = request.task
        self.outcomes: list[Outcome] = []
        self._runner, self._run, self._preview = runner, request.run, preview
        self._seconds_left, self._bytes = request.seconds, 0
        self._deadline = time.monotonic() + LEEWAY * request.seconds

    async def stretch(self, *, plain: bool) -> None:
        while (task := self.task) and self._runner.is_plain(task.step) == plain:
            began = time.thread_time()
            self.task = self._after(task, await self._runner.run(self._run, task))
            self._seconds_left -= time.thread_time() - began
            if self._seconds_left < 0 or time.monotonic() > self._deadline:
                self.task = None

    def _after(self, task: Task, outcome: Outcome) -> Task | None:
        """Values go through JSON both ways, as between activities, so jobs share no object."""
        reply = pack(JobReply(outcome))
        self._bytes += size(reply)
        if self.outcomes and self._bytes > self._run.max_bytes:
            return None  # it is pure, so it can run again as the first of a burst
        self.outcomes.append(outcome := unpack(reply, JobReply).outcome)
        if self._bytes > BURST_BYTES or not (following := self._preview.after(task, outcome)):
            return None
        return dataclasses.replace(following, inputs=json.loads(dumps(following.inputs)))

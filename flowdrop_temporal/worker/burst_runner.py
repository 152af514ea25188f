"""The inside of a burst: consecutive pure jobs, each through the same code as a job on its own.

Plain functions need a thread. On a busy worker, each hand-over between threads waits for the GIL
far longer than a job takes, so a stretch of them stays in one thread, with the engine's copy.
"""

import asyncio
import dataclasses
import json
import time
from contextlib import nullcontext
from functools import lru_cache

from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine.preview import Preview
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.jobs.tasks import Outcome, Task
from flowdrop_temporal.nodes.runner import JobRunner
from flowdrop_temporal.protocol.activities import BurstRequest, JobReply
from flowdrop_temporal.protocol.payloads import pack, size, unpack

BURST_BYTES = 200_000

LEEWAY = 4
"""A burst's seconds are CPU time, or a busy worker would do little else than begin bursts.
By the clock, it may take this many times as long."""

HUNG_AFTER = 60
"""Seconds. The burst then ends with what it has, and the job gets its own timeout on its own."""


class BurstRunner:
    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner
        # More would share the same GIL, and starve workflow tasks into the deadlock detector.
        # A semaphore serves one event loop only, and a plugin can outlive its loop.
        self._turns_in = lru_cache(1)(lambda _loop: asyncio.Semaphore(2))

    async def run(self, request: BurstRequest, *, is_local: bool) -> list[Outcome]:
        """A local burst waits for no turn: it is short, and its workflow task is being timed."""
        if not (request.plan and request.state):
            return [await self._runner.run(request.run, request.task)]
        async with nullcontext() if is_local else self._turns_in(asyncio.get_running_loop()):
            preview = Preview(Topology(request.plan), request.state, time.time)
            burst = _Burst(self._runner, request, preview)
            try:
                async with asyncio.timeout(HUNG_AFTER):
                    await burst.run()
            except TimeoutError:
                if not burst.outcomes:
                    raise
            return list(burst.outcomes)


class _Burst:
    def __init__(self, runner: JobRunner, request: BurstRequest, preview: Preview) -> None:
        self._task: Task | None = request.task
        self.outcomes: list[Outcome] = []
        self._runner, self._run, self._preview = runner, request.run, preview
        self._seconds_left, self._bytes = request.seconds, 0
        self._deadline = time.monotonic() + LEEWAY * request.seconds

    async def run(self) -> None:
        while self._task:
            if self._runner.is_plain(self._task.node):
                await self._runner.in_one_thread(self._stretch(plain=True))
            else:
                await self._stretch(plain=False)

    async def _stretch(self, *, plain: bool) -> None:
        while (task := self._task) and self._runner.is_plain(task.node) == plain:
            began = time.thread_time()
            self._task = self._after(task, await self._runner.run(self._run, task))
            self._seconds_left -= time.thread_time() - began
            if self._seconds_left < 0 or time.monotonic() > self._deadline:
                self._task = None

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

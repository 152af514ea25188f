"""The activities in which nodes run."""

import asyncio
import dataclasses
import json
import time
from collections.abc import Awaitable
from typing import TypeVar

from temporalio import activity
from temporalio.common import RawValue

from flowdrop_temporal.durable.messages import (
    BURST_ACTIVITY,
    CALL_ACTIVITY,
    JOB_ACTIVITY,
    BurstReply,
    BurstRequest,
    JobReply,
    JobRequest,
)
from flowdrop_temporal.durable.wire import pack, size, unpack
from flowdrop_temporal.engine.preview import Preview
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.jobs import Outcome
from flowdrop_temporal.nodes.runner import JobRunner
from flowdrop_temporal.values import dumps

T = TypeVar("T")

HEARTBEAT_EVERY = 1
BURST_BYTES = 200_000


class Activities:
    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner

    @activity.defn(name=JOB_ACTIVITY)
    async def job(self, raw: RawValue) -> RawValue:
        request = unpack(raw, JobRequest)
        return pack(JobReply(await _to_its_end(self._runner.run(request.run, request.task))))

    @activity.defn(name=CALL_ACTIVITY)
    async def call(self, raw: RawValue) -> RawValue:
        """The outbound call of a call-and-wait, named apart for whoever reads a history."""
        return await self.job(raw)

    @activity.defn(name=BURST_ACTIVITY)
    async def burst(self, raw: RawValue) -> RawValue:
        """Consecutive pure jobs, each through the same code as a job on its own."""
        return pack(BurstReply(await _to_its_end(self._burst(unpack(raw, BurstRequest)))))

    async def _burst(self, request: BurstRequest) -> list[Outcome]:
        run, task = request.run, request.task
        if not (request.plan and request.state):
            return [await self._runner.run(run, task)]
        preview = Preview(Topology(request.plan), request.state, time.time)
        deadline, room = time.monotonic() + request.seconds, BURST_BYTES
        outcomes: list[Outcome] = []
        while True:
            # Values go through JSON both ways, as between activities, so jobs share no object.
            reply = pack(JobReply(await self._runner.run(run, task)))
            outcome, room = unpack(reply, JobReply).outcome, room - size(reply)
            if outcomes and BURST_BYTES - room > run.max_bytes:
                return outcomes  # it is pure, so it can run again as the first of a burst
            outcomes.append(outcome)
            if room < 0 or time.monotonic() > deadline:
                return outcomes
            if not (following := preview.after(task, outcome)):
                return outcomes
            task = dataclasses.replace(following, inputs=json.loads(dumps(following.inputs)))


async def _to_its_end(work: Awaitable[T]) -> T:
    """Heartbeat until `work` is done, also through the worker's shutdown, which waits for us.

    So a job is never cut off, whatever `graceful_shutdown_timeout` the team gives its worker.
    """
    task = asyncio.ensure_future(work)
    while True:
        try:
            if (await asyncio.wait([task], timeout=HEARTBEAT_EVERY))[0]:
                return task.result()
            activity.heartbeat()
        except asyncio.CancelledError:
            why = activity.cancellation_details()
            if task.done() or not (why and why.worker_shutdown):
                task.cancel()  # the server has given this attempt up, or the run was terminated
                raise

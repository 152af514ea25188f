"""The activities in which nodes run."""

import asyncio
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
from flowdrop_temporal.durable.pure_work import PureWork
from flowdrop_temporal.durable.wire import pack, unpack
from flowdrop_temporal.nodes.runner import JobRunner

T = TypeVar("T")

HEARTBEAT_EVERY = 1


class Activities:
    def __init__(self, runner: JobRunner) -> None:
        self._runner, self._pure_work = runner, PureWork(runner)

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
        work = self._pure_work.run(unpack(raw, BurstRequest), is_local=activity.info().is_local)
        return pack(BurstReply(await _to_its_end(work)))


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
            if task.cancelled() or not (why and why.worker_shutdown):
                task.cancel()  # the server has given this attempt up, or the run was terminated
                raise

"""The activities in which nodes run."""

import asyncio
import math
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

from temporalio import activity
from temporalio.api.workflowservice.v1 import RecordActivityTaskHeartbeatRequest
from temporalio.client import WorkflowQueryFailedError, WorkflowQueryRejectedError
from temporalio.common import RawValue
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.client.sleeping_interrupts import SleepingInterrupts
from flowdrop_temporal.engine.state import Restart
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.waits import Wait
from flowdrop_temporal.nodes.runner import JobRunner
from flowdrop_temporal.protocol.activities import BurstRequest, JobReply, JobRequest
from flowdrop_temporal.protocol.children import BatchReply, BatchRequest, RoomRequest
from flowdrop_temporal.protocol.names import (
    BATCH_ACTIVITY,
    BURST_ACTIVITY,
    CALL_ACTIVITY,
    JOB_ACTIVITY,
)
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.telemetry import metrics
from flowdrop_temporal.worker import live_text
from flowdrop_temporal.worker.burst_runner import BurstRunner
from flowdrop_temporal.worker.item_batches import ItemBatch
from flowdrop_temporal.worker.list_tables import ListTables
from flowdrop_temporal.worker.orphans import is_orphan
from flowdrop_temporal.workflows.common.commands import HEARTBEAT_TIMEOUT
from flowdrop_temporal.workflows.common.history_room import with_codec

T = TypeVar("T")

HEARTBEAT_EVERY = 2

LINGER_SECONDS = 0.1
"""How long an outbound call waits for its callback before it returns.

A run that gets both together need not pause, which saves a workflow task, a timer and a memo.
"""

_heartbeats_in_flight: set[asyncio.Task[None]] = set()  # asyncio holds tasks only weakly

_TRANSIENT = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
)


class JobActivities:
    """The activities that run nodes: a job, an outbound call, a burst, or a batch of items."""

    def __init__(self, runner: JobRunner) -> None:
        self._runner, self._bursts = runner, BurstRunner(runner)
        self._lists = ListTables()

    @activity.defn(name=JOB_ACTIVITY)
    async def job(self, raw: RawValue) -> RawValue:
        return await with_heartbeats(self._run(raw))

    @activity.defn(name=CALL_ACTIVITY)
    async def call(self, raw: RawValue) -> RawValue:
        """The outbound call of a call-and-wait, named apart for whoever reads a history."""
        return await self.job(raw)

    @activity.defn(name=BURST_ACTIVITY)
    async def burst(self, raw: RawValue) -> RawValue:
        return await with_heartbeats(self._run_burst(raw))

    @activity.defn(name=BATCH_ACTIVITY)
    async def batch(self, raw: RawValue) -> RawValue:
        request = unpack(raw, BatchRequest)
        batch = ItemBatch(request)
        await with_heartbeats(self._bursts.work_on(batch, request.seconds))
        reply = BatchReply(list(batch.reports), batch.is_stuck)
        metrics.count_runs(request.run.workflow_id, "completed", len(reply.reports))
        return pack(reply)

    async def _run_burst(self, raw: RawValue) -> RawValue:
        request = await self._lists.request(raw, BurstRequest)
        reply = await self._bursts.run(request, is_local=activity.info().is_local)
        return await self._lists.reply(reply, request)

    async def _run(self, raw: RawValue) -> RawValue:
        request = await self._lists.request(raw, JobRequest)
        if await is_orphan(request.run.ancestors):
            message = "it did not start, as a run above it was terminated"
            return pack(JobReply(Failed(message, "orphaned", escaped=True), is_orphan=True))
        if activity.info().attempt > 1:
            await _tell_of_restart(request)
        interval = self._runner.settings.stream_interval
        with live_text.published(request.task, interval, _heartbeat_directly) as progress:
            outcome = await self._runner.run(request.run, request.task, progress)
        if (wait := request.task.calling) and not isinstance(outcome, Failed):
            await SleepingInterrupts(activity.client()).linger(wait.id, LINGER_SECONDS)
        reply = await self._lists.reply(JobReply(outcome), request)
        # A wait is stored again, as the argument of its interrupt's workflow.
        needed = size(reply) * (2 if isinstance(outcome, Wait) else 1)
        if needed <= (request.ask_above or math.inf) or await _has_room(request, needed):
            return reply
        message = f"the run's history has no room for its output of {size(reply):,} bytes"
        return pack(JobReply(Failed(f"{message}: set FLOWDROP_BLOB_STORE", "value_too_large")))


async def _tell_of_restart(request: JobRequest) -> None:
    """Tell the run that Temporal has retried this activity, which workflow code cannot see."""
    info = activity.info()
    since, now = info.scheduled_time.timestamp(), info.started_time.timestamp()
    restart = Restart(request.task.job_id, since, now, lost_workers=info.attempt - 1)
    run = activity.client().get_workflow_handle(request.run.run_id, run_id=info.workflow_run_id)
    with suppress(RPCError):  # the job matters more than this note
        await run.signal("restarted", pack(restart), rpc_timeout=HEARTBEAT_TIMEOUT)


async def _has_room(request: JobRequest, count: int) -> bool:
    """Ask the run whether its history has room for `count` more bytes.

    A signal asks and a query fetches the answer, which works because a query sees earlier signals.
    """
    client, job_id = activity.client(), request.task.job_id
    run = client.get_workflow_handle(request.run.run_id, run_id=activity.info().workflow_run_id)
    asked = RoomRequest(job_id, with_codec(count) if client.data_converter.payload_codec else count)
    is_asked = False
    while True:
        try:
            if not is_asked:
                await run.signal("ask_room_for_job", pack(asked))
                is_asked = True
            answer = await run.query("room_for_job", pack(job_id), result_type=RawValue)
            return unpack(answer, bool)
        except (RPCError, WorkflowQueryFailedError, WorkflowQueryRejectedError) as error:
            if not is_asked and getattr(error, "status", None) not in _TRANSIENT:
                return False  # the run has ended, or takes no more signals
            await asyncio.sleep(1)  # keep trying, so that the finished job's result is not lost


def _heartbeat() -> None:
    """Send a heartbeat through the SDK, and another straight to the server.

    The SDK holds heartbeats back for 0.8 of their timeout, which leaves only 2 s for a stall, and
    its option for that would change the team's activities too. The SDK's heartbeat is still needed,
    because it tells us when the server has given the attempt up.
    """
    activity.heartbeat()
    if not activity.info().is_local:
        _heartbeats_in_flight.add(sending := asyncio.create_task(_heartbeat_directly()))
        sending.add_done_callback(_heartbeats_in_flight.discard)


async def _heartbeat_directly() -> None:
    client, token = activity.client(), activity.info().task_token
    request = RecordActivityTaskHeartbeatRequest(
        namespace=client.namespace,
        task_token=token,
        identity=client.identity,
        details=live_text.heartbeat_details(),
    )
    with suppress(RPCError):
        await client.workflow_service.record_activity_task_heartbeat(
            request, timeout=HEARTBEAT_TIMEOUT
        )


async def with_heartbeats(work: Awaitable[T]) -> T:
    """Heartbeat until `work` is done, also through the worker's shutdown, which waits for us.

    So a job is never cut off, whatever `graceful_shutdown_timeout` the team gives its worker.
    """
    task = asyncio.ensure_future(work)
    while True:
        try:
            if (await asyncio.wait([task], timeout=HEARTBEAT_EVERY))[0]:
                return task.result()
            _heartbeat()
        except asyncio.CancelledError:
            why = activity.cancellation_details()
            if task.cancelled() or not (why and why.worker_shutdown):
                task.cancel()  # the server has given this attempt up, or the run was terminated
                raise

"""The short way of a callback that comes within seconds of its call.

The interrupt of a call-and-wait is started with a delay, so at first it *sleeps*: the server stores
its signals, but gives it no workflow task. An answer that comes first in that time is certain to
win. So the sender tells the run itself, and only then wakes the interrupt, which just closes.

Nothing depends on this. If a sender stops halfway or is of an earlier release, the interrupt wakes
when its delay is over, and tells the run as any other interrupt does.
"""

import asyncio
import json
from contextlib import suppress
from datetime import timedelta

from temporalio.api.common.v1 import Payloads
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.client import rpc
from flowdrop_temporal.core.ids import InterruptId
from flowdrop_temporal.jobs.waits.call import CALLBACK_WORKFLOW
from flowdrop_temporal.protocol.interrupts import (
    RUN_HAS_VERDICT,
    RUN_IS_GONE,
    SLEEP_SECONDS,
    Answer,
    Extension,
    InterruptInput,
    InterruptStart,
)
from flowdrop_temporal.protocol.names import INTERRUPT_PREFIX
from flowdrop_temporal.protocol.payloads import pack, size, unpack_known
from flowdrop_temporal.workflows.common.history_room import SMALL_BYTES

_CALLED = "called"


def started_asleep(event: HistoryEvent) -> str | None:
    """The workflow id of the interrupt whose start this event of a run records.

    Such an interrupt is no child, so Temporal cannot list it. The id is in the SDK's own record of
    the local activity, which passes through no codec.
    """
    marker = event.marker_recorded_event_attributes
    if marker.marker_name != "core_local_activity":
        return None
    id: str = json.loads(marker.details["data"].payloads[0].data)["activity_id"]
    return id if id.startswith(INTERRUPT_PREFIX) else None


class SleepingInterrupts:
    """Starts, reads and wakes the interrupts of call-and-waits."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def start(self, start: InterruptStart, task_queue: str) -> None:
        argument = start.argument
        expires_in = argument.interrupt.waiting.expires_in or SLEEP_SECONDS
        await self._client.start_workflow(
            CALLBACK_WORKFLOW,
            pack(argument),
            id=INTERRUPT_PREFIX + argument.interrupt.id,
            task_queue=task_queue,
            static_summary=start.summary,
            priority=start.priority,
            start_delay=timedelta(seconds=min(SLEEP_SECONDS, expires_in)),
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            rpc_timeout=rpc.TIMEOUT,
        )

    async def find(self, id: InterruptId) -> InterruptInput | None:
        """The interrupt's argument, if it sleeps and has had no answer."""
        events = await self._first_events(id) if rpc.is_valid_id(id) else []
        if len(events) != 1:
            return None
        started = events[0].workflow_execution_started_event_attributes
        if started.workflow_type.name != CALLBACK_WORKFLOW:
            return None
        [raw] = await self._decoded(id, started.input)
        return rpc.decoded(raw, InterruptInput)

    async def linger(self, id: InterruptId, seconds: float) -> None:
        """After the call, wait a moment for its answer. If none comes, say that the call was made.

        An interrupt that wakes with neither has to ask its run whether it is wanted.
        """
        events = self._handle(id).fetch_history_events(wait_new_event=True)
        with suppress(RPCError):
            try:
                async with asyncio.timeout(seconds):
                    await anext(events, None)
                    await anext(events, None)
            except TimeoutError:
                await self._handle(id).signal(_CALLED, rpc_timeout=rpc.TIMEOUT)

    async def hand_over(self, argument: InterruptInput, answer: Answer) -> str:
        """Tell the run of an answer that is stored, if it came first, and wake the interrupt.

        Return `RUN_HAS_VERDICT` or `RUN_IS_GONE`, or no text if neither is known.
        """
        id = argument.interrupt.id
        if not await self._is_first(id, answer):
            return ""  # the first one's sender does the waking
        verdict, reason = pack(answer.verdict_on(id)), ""
        if size(verdict) <= SMALL_BYTES:  # for a larger one, the interrupt asks the run for room
            try:
                run = rpc.handle(self._client, argument.run.run_id)
                await run.signal("verdict", verdict, rpc_timeout=rpc.TIMEOUT)
                reason = RUN_HAS_VERDICT
            except RPCError as error:
                reason = RUN_IS_GONE if error.status == RPCStatusCode.NOT_FOUND else ""
        await self.wake(id, reason)
        return reason

    async def wake(self, id: str, reason: str = "") -> None:
        """Wake an interrupt that has the signal which closes it. Only a cancel request does so."""
        with suppress(RPCError):  # it has closed, or will wake by itself
            await self._handle(id).cancel(reason=reason, rpc_timeout=rpc.TIMEOUT)

    async def extend(self, argument: InterruptInput, extension: Extension, task_queue: str) -> None:
        """Send an extension by a signal-with-start, which wakes it and leaves it open."""
        with rpc.translated(), suppress(WorkflowAlreadyStartedError):  # it has closed meanwhile
            await self._client.start_workflow(
                CALLBACK_WORKFLOW,
                pack(argument),
                id=INTERRUPT_PREFIX + argument.interrupt.id,
                task_queue=task_queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                start_signal="extend",
                start_signal_args=[pack(extension)],
                rpc_timeout=rpc.TIMEOUT,
            )

    async def _is_first(self, id: InterruptId, answer: Answer) -> bool:
        for event in (await self._first_events(id))[1:]:
            signal = event.workflow_execution_signaled_event_attributes
            if signal.signal_name == "answer":
                [raw] = await self._decoded(id, signal.input)
                return unpack_known(raw, Answer).id == answer.id
        return False

    async def _first_events(self, id: InterruptId) -> list[HistoryEvent]:
        """The interrupt's start, and its next event that can bear on the verdict, if it has one."""
        events = self._handle(id).fetch_history_events(page_size=3, rpc_timeout=rpc.TIMEOUT)
        with rpc.translated(f"There is no interrupt {id!r}."):
            await events.fetch_next_page()
        page = list(events.current_page or ())
        if page[1:] and page[1].workflow_execution_signaled_event_attributes.signal_name == _CALLED:
            del page[1]
        return page[:2]

    async def _decoded(self, id: InterruptId, stored: Payloads) -> list[RawValue]:
        workflow_id = INTERRUPT_PREFIX + id
        return await rpc.through_codec(self._client, workflow_id, stored.payloads, RawValue)

    def _handle(self, id: str) -> rpc.Handle:
        return rpc.handle(self._client, INTERRUPT_PREFIX + id)

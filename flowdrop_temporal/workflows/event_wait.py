"""The interrupt of a `wait_for_event`, which queues in its key's mailbox.

The interrupt does not end before the mailbox has released it. So an event that was delivered while
all workers were down still reaches the job.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import WorkflowAlreadyStartedError

from flowdrop_temporal.jobs.waits.event import EVENT_WAIT_WORKFLOW, EventWait
from flowdrop_temporal.protocol.events import Delivery, InlineMailboxState, MailboxState
from flowdrop_temporal.protocol.names import (
    INLINE_MAILBOX_WORKFLOW,
    MAILBOX_PREFIX,
    MAILBOX_WORKFLOW,
)
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.workflows.common.signals import (
    CHECK_EVERY,
    despite_cancel,
    is_cancelled,
    signal,
    tell,
    until,
)
from flowdrop_temporal.workflows.interrupt import BACKSTOP, InterruptWorkflow
from flowdrop_temporal.workflows.mailbox import put_back

COME_BACK_AFTER = 60
"""Seconds before a waiter joins again a mailbox that had no room for it."""


@workflow.defn(name=EVENT_WAIT_WORKFLOW, sandboxed=False)
class EventWaitWorkflow(InterruptWorkflow):
    """Joins the key's mailbox, and takes the event that it is sent as the answer."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        super().__init__(raw)
        self._is_released = self._is_asked_to_stay = False
        self._delivery: Delivery | None = None
        self._too_late: list[Delivery] = []
        self._joining: asyncio.Task[None] | None = None
        assert isinstance(self.interrupt.waiting, EventWait)
        self._mailbox = MAILBOX_PREFIX + self.interrupt.waiting.digest

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        result = await despite_cancel(self.decide())
        while self._too_late and workflow.patched("give-back-a-late-event"):
            await despite_cancel(self._give_back(self._too_late.pop()))
        return result

    @signal(Delivery)
    def receive(self, delivery: Delivery) -> None:
        """Take an event. It has left the mailbox, so it counts even if the wait is closing."""
        if self._is_released:
            self._too_late.append(delivery)
        else:
            self._is_released, self._delivery = True, delivery
            self.resolve(delivery.answer)

    @signal()
    def release(self) -> None:
        self._is_released = True

    @signal()
    def stay(self) -> None:
        """Keep waiting, since the mailbox is still handing out events."""
        self._is_asked_to_stay = True

    @signal()
    def come_back(self) -> None:
        """Join again later, since the mailbox has no room for this waiter now."""
        if workflow.patched("join-again"):
            self._joining = asyncio.create_task(self._join_later())

    async def wait(self) -> None:
        await self._join()
        await super().wait()
        me = workflow.info().workflow_id
        if not self._is_released and await tell(self._mailbox, "leave", pack(me)):
            await until(lambda: self._is_released, deadline=workflow.time() + BACKSTOP)
            if self._is_asked_to_stay and workflow.patched("stay-for-a-busy-mailbox"):
                await until(
                    lambda: self._is_released or self.is_unwanted or is_cancelled(),
                    deadline=workflow.time() + CHECK_EVERY,
                )
        self._is_released = True

    async def orphaned(self) -> None:
        """Give the event back for the next waiter, such as that of a rerun."""
        if self._delivery:
            await self._give_back(self._delivery)

    async def _join(self) -> None:
        me = workflow.info().workflow_id
        await self._post(
            "join", pack(me), MailboxState(waiters=[me]), InlineMailboxState(waiters=[me])
        )

    async def _join_later(self) -> None:
        await until(lambda: self.result, deadline=workflow.time() + COME_BACK_AFTER)
        if not self.result:
            await self._join()

    async def _give_back(self, event: Delivery) -> None:
        """Return an event to the mailbox, under a new id so that it is not taken for a repeat."""
        event = replace(event, answer=replace(event.answer, id=str(workflow.uuid4())))
        await self._post(
            "take_back", pack(event), put_back(MailboxState(), event), InlineMailboxState([event])
        )

    async def _post(
        self, name: str, message: RawValue, box: MailboxState, inline: InlineMailboxState
    ) -> None:
        """Signal the mailbox or, if there is none, start it as `box`."""
        while not await tell(self._mailbox, name, message):
            has_parcels = workflow.patched("events-in-parcels")
            with suppress(WorkflowAlreadyStartedError):
                await workflow.start_child_workflow(
                    MAILBOX_WORKFLOW if has_parcels else INLINE_MAILBOX_WORKFLOW,
                    pack(box if has_parcels else inline),
                    id=self._mailbox,
                    result_type=RawValue,
                    parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                )
                return

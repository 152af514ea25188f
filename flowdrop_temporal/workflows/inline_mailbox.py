"""The mailbox of format 1, which holds its events in its own history.

Clients and workers of that format still start this workflow type. In its first workflow task on a
newer worker, it moves its events into parcels and continues as a `MailboxWorkflow`. The rest of
this module is there to replay older histories.
"""

from itertools import count
from typing import NoReturn

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.core.limits import MAX_INLINE_BYTES
from flowdrop_temporal.protocol.events import (
    Delivery,
    InlineMailboxState,
    MailboxState,
    parcel_name,
)
from flowdrop_temporal.protocol.names import INLINE_MAILBOX_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.workflows.common.signals import (
    CHECK_EVERY,
    SignalReceiver,
    signal,
    tell,
    until,
)
from flowdrop_temporal.workflows.mailbox import MailboxWorkflow, store_some

REMEMBERED_EVENTS = 1000


@workflow.defn(name=INLINE_MAILBOX_WORKFLOW, sandboxed=False)
class InlineMailboxWorkflow(SignalReceiver):
    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._box = unpack(raw, InlineMailboxState)
        self._leaving: list[str] = []

    @signal(Delivery)
    def deliver(self, delivery: Delivery) -> None:
        box = self._box
        if delivery.answer.id not in box.seen:
            box.seen = [*box.seen[1 - REMEMBERED_EVENTS :], delivery.answer.id]
            box.events.append(delivery)

    @signal(Delivery)
    def take_back(self, delivery: Delivery) -> None:
        self._box.events.insert(0, delivery)

    @signal(str)
    def join(self, waiter: str) -> None:
        self._box.waiters.append(waiter)

    @signal(str)
    def leave(self, waiter: str) -> None:
        self._leaving.append(waiter)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        box, turns = self._box, count()
        while box.events or box.waiters or self._leaving:
            # A patch that was once replayed as false stays false, so each turn has its own.
            if workflow.patched(f"events-in-parcels-{next(turns)}"):
                await self._become_a_mailbox()
            elif box.events and box.waiters:
                if await tell(box.waiters.pop(0), "receive", pack(event := box.events[0])):
                    box.events.remove(event)
            elif self._leaving:
                waiter = self._leaving.pop(0)
                box.waiters = [each for each in box.waiters if each != waiter]
                await tell(waiter, "release")
            elif workflow.info().is_continue_as_new_suggested() and self._fits():
                workflow.continue_as_new(pack(box))
            else:
                await self._wait_for_work()
        return pack(None)

    async def _become_a_mailbox(self) -> NoReturn:
        box, me = self._box, workflow.info().workflow_id

        def events() -> dict[str, Delivery]:
            return {parcel_name(me, each.answer.id): each for each in box.events}

        stored: dict[str, Delivery] = {}
        while loose := {name: each for name, each in events().items() if name not in stored}:
            while loose:
                stored |= await store_some(loose)
        kept = {name: each.kept_until for name, each in events().items()}
        used = [name for id in box.seen if (name := parcel_name(me, id)) not in kept]
        state = MailboxState(kept, box.waiters, self._leaving, used=used)
        workflow.continue_as_new(pack(state), workflow=MailboxWorkflow.run)

    def _fits(self) -> bool:
        return size(pack(self._box)) <= MAX_INLINE_BYTES

    async def _wait_for_work(self) -> None:
        box = self._box
        held = len(box.events), len(box.waiters)
        due = min((each.kept_until for each in box.events), default=workflow.time() + CHECK_EVERY)
        await until(
            lambda: self._leaving or held != (len(box.events), len(box.waiters)), deadline=due
        )
        if held != (len(box.events), len(box.waiters)) or self._leaving:
            return
        box.events = [each for each in box.events if each.kept_until > due]
        for waiter in box.waiters[:]:
            if not await tell(waiter, "ping"):  # the waiter was terminated
                box.waiters.remove(waiter)

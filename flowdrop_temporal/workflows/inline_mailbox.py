"""The mailbox of format 1, which holds its events in its own history.

Clients and workers of that format still start it. In its first workflow task on a newer worker it
moves its events into parcels, and continues as the mailbox of `mailbox`. The rest is for replay.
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
        self._mail = unpack(raw, InlineMailboxState)
        self._leaving: list[str] = []

    @signal(Delivery)
    def deliver(self, delivery: Delivery) -> None:
        mail = self._mail
        if delivery.answer.id not in mail.seen:
            mail.seen = [*mail.seen[1 - REMEMBERED_EVENTS :], delivery.answer.id]
            mail.events.append(delivery)

    @signal(Delivery)
    def take_back(self, delivery: Delivery) -> None:
        self._mail.events.insert(0, delivery)

    @signal(str)
    def join(self, waiter: str) -> None:
        self._mail.waiters.append(waiter)

    @signal(str)
    def leave(self, waiter: str) -> None:
        self._leaving.append(waiter)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        mail, turns = self._mail, count()
        while mail.events or mail.waiters or self._leaving:
            # A patch that was once replayed as false stays false, so each turn has its own.
            if workflow.patched(f"events-in-parcels-{next(turns)}"):
                await self._become_a_mailbox()
            elif mail.events and mail.waiters:
                if await tell(mail.waiters.pop(0), "receive", pack(event := mail.events[0])):
                    mail.events.remove(event)
            elif self._leaving:
                waiter = self._leaving.pop(0)
                mail.waiters = [each for each in mail.waiters if each != waiter]
                await tell(waiter, "release")
            elif workflow.info().is_continue_as_new_suggested() and self._fits():
                workflow.continue_as_new(pack(mail))
            else:
                await self._rest()
        return pack(None)

    async def _become_a_mailbox(self) -> NoReturn:
        mail, me = self._mail, workflow.info().workflow_id

        def events() -> dict[str, Delivery]:
            return {parcel_name(me, each.answer.id): each for each in mail.events}

        stored: dict[str, Delivery] = {}
        while loose := {name: each for name, each in events().items() if name not in stored}:
            while loose:
                stored |= await store_some(loose)
        kept = {name: each.kept_until for name, each in events().items()}
        used = [name for id in mail.seen if (name := parcel_name(me, id)) not in kept]
        box = MailboxState(kept, mail.waiters, self._leaving, used=used)
        workflow.continue_as_new(pack(box), workflow=MailboxWorkflow.run)

    def _fits(self) -> bool:
        return size(pack(self._mail)) <= MAX_INLINE_BYTES

    async def _rest(self) -> None:
        mail = self._mail
        held = len(mail.events), len(mail.waiters)
        due = min((each.kept_until for each in mail.events), default=workflow.time() + CHECK_EVERY)
        await until(
            lambda: self._leaving or held != (len(mail.events), len(mail.waiters)), deadline=due
        )
        if held != (len(mail.events), len(mail.waiters)) or self._leaving:
            return
        mail.events = [each for each in mail.events if each.kept_until > due]
        for waiter in mail.waiters[:]:
            if not await tell(waiter, "ping"):  # it was terminated
                mail.waiters.remove(waiter)

"""`wait_for_event`: an event and its waiter meet in a mailbox, one small workflow for each key.

Whichever comes first starts it, and it ends when it is empty. Each event goes to one waiter,
oldest first. A waiter does not give up before the mailbox has let it go, so an event that was
delivered while all workers were down still reaches it.
"""

from contextlib import suppress

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import WorkflowAlreadyStartedError

from flowdrop_temporal.durable.interrupt import BACKSTOP, Arbiter
from flowdrop_temporal.durable.messages import (
    EVENT_WAIT_WORKFLOW,
    MAILBOX_PREFIX,
    MAILBOX_WORKFLOW,
    Delivery,
    Mail,
)
from flowdrop_temporal.durable.signals import (
    CHECK_EVERY,
    Listener,
    despite_cancel,
    signal,
    tell,
    until,
)
from flowdrop_temporal.durable.wire import pack, size, unpack
from flowdrop_temporal.keys import event_digest
from flowdrop_temporal.limits import MAX_INLINE_BYTES

REMEMBERED_EVENTS = 1000


def mailbox_id(key: str) -> str:
    """A key may be a customer's number, and ids are not encrypted."""
    return MAILBOX_PREFIX + event_digest(key)


@workflow.defn(name=MAILBOX_WORKFLOW, sandboxed=False)
class MailboxWorkflow(Listener):
    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._mail = unpack(raw, Mail)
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
        mail = self._mail
        while mail.events or mail.waiters or self._leaving:
            if mail.events and mail.waiters:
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


@workflow.defn(name=EVENT_WAIT_WORKFLOW, sandboxed=False)
class EventWaitWorkflow(Arbiter):
    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        super().__init__(raw)
        self._is_released = False
        self._delivery: Delivery | None = None
        waiting = self.interrupt.waiting
        self._mailbox = MAILBOX_PREFIX + (
            waiting.key_digest or event_digest(waiting.context["key"])
        )

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        return await despite_cancel(self.decide())

    @signal(Delivery)
    def receive(self, delivery: Delivery) -> None:
        """The mailbox has given the event up, so it counts even if we were about to close."""
        if not self._is_released:
            self._is_released, self._delivery = True, delivery
            self.resolve(delivery.answer)

    @signal()
    def release(self) -> None:
        self._is_released = True

    async def wait(self) -> None:
        me = workflow.info().workflow_id
        await self._post("join", pack(me), Mail(waiters=[me]))
        await super().wait()
        if not self._is_released and await tell(self._mailbox, "leave", pack(me)):
            await until(lambda: self._is_released, deadline=workflow.time() + BACKSTOP)

    async def orphaned(self) -> None:
        """The event is for the next waiter, such as that of a rerun."""
        if self._delivery:
            await self._post("take_back", pack(self._delivery), Mail(events=[self._delivery]))

    async def _post(self, name: str, message: RawValue, or_start_with: Mail) -> None:
        while not await tell(self._mailbox, name, message):
            with suppress(WorkflowAlreadyStartedError):
                await workflow.start_child_workflow(
                    MAILBOX_WORKFLOW,
                    pack(or_start_with),
                    id=self._mailbox,
                    result_type=RawValue,
                    parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                )
                return

"""`wait_for_event`: an event and its waiter meet in a mailbox, one small workflow for each key.

Whichever comes first starts the mailbox, which ends when it is empty. Each event goes to one
waiter, oldest first. An event's value is in a parcel, and the mailbox holds only names. So it can
always continue as new, and senders cannot fill its history while all workers are down.

A parcel is named after the key and the event's id, and sleeps until the event expires. That makes
Temporal's uniqueness of workflow ids the check for repeats.
"""

import asyncio
from datetime import timedelta
from itertools import islice, takewhile

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy

from flowdrop_temporal.core.limits import MAX_INLINE_BYTES
from flowdrop_temporal.protocol.events import (
    MAX_KEPT_EVENTS,
    Delivery,
    EventNotice,
    MailboxState,
    MatchReply,
    MatchRequest,
    parcel_name,
)
from flowdrop_temporal.protocol.names import (
    MAILBOX_WORKFLOW,
    MATCH_ACTIVITY,
    MEMO_KEY,
    STORE_ACTIVITY,
)
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.workflows import parcel
from flowdrop_temporal.workflows.common.history import History
from flowdrop_temporal.workflows.common.signals import (
    CHECK_EVERY,
    SignalReceiver,
    signal,
    tell,
    until,
)

BATCH = 100
"""The most signals that a mailbox sends in one workflow task."""


def put_back(box: MailboxState, delivery: Delivery) -> MailboxState:
    """Put an event at the front of the queue. It gets a new parcel, since its first one is used."""
    name = workflow.uuid4().hex
    box.events, box.loose[name] = {name: delivery.kept_until} | box.events, delivery
    return box


@workflow.defn(name=MAILBOX_WORKFLOW, sandboxed=False)
class MailboxWorkflow(SignalReceiver):
    """Pairs the events of one key with the interrupts that wait for them."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._box, self._history = unpack(raw, MailboxState), History()
        memo = workflow.memo_value(MEMO_KEY, None, type_hint=RawValue)
        self._says_full = bool(memo and unpack(memo, bool))

    @signal(EventNotice)
    def notice(self, notice: EventNotice) -> None:
        if notice.parcel not in self._box.used:
            self._box.events[notice.parcel] = notice.kept_until

    @signal(Delivery)
    def deliver(self, delivery: Delivery) -> None:
        """Take an event from a client of format 1, which makes no parcel."""
        box, name = self._box, parcel_name(workflow.info().workflow_id, delivery.answer.id)
        if name not in box.events and name not in box.used:
            box.events[name], box.loose[name] = delivery.kept_until, delivery

    @signal(Delivery)
    def take_back(self, delivery: Delivery) -> None:
        put_back(self._box, delivery)

    @signal(str)
    def join(self, waiter: str) -> None:
        self._box.waiters.append(waiter)

    @signal(str)
    def leave(self, waiter: str) -> None:
        self._box.leaving.append(waiter)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        box = self._box
        while box.events or box.waiters or box.leaving:
            if self._says_full != self._is_full():
                self._says_full = self._is_full()
                # Senders read this from the memo.
                workflow.upsert_memo({MEMO_KEY: pack(self._says_full)})
            if box.loose:
                with self._history.over_local_activity():
                    await store_some(box.loose)
            elif self._should_continue_as_new():
                await self._continue_as_new()
            elif pair := box.next_pair():
                await self._pair(*pair)
            elif box.leaving:
                await self._release(box.leaving[:BATCH])
            elif expired := list(takewhile(self._has_expired, islice(box.events, BATCH))):
                box.events = dict(islice(box.events.items(), len(expired), None))
                await asyncio.gather(*map(parcel.mark_used, expired))
            else:
                await self._wait_for_work()
        return pack(None)

    async def _pair(self, name: str, waiter: str) -> None:
        box = self._box
        matching = workflow.start_activity(
            MATCH_ACTIVITY,
            pack(MatchRequest(name, waiter)),
            result_type=RawValue,
            start_to_close_timeout=timedelta(seconds=30),
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=10)),
        )
        await self._ask_leavers_to_stay(matching)
        found = unpack(await matching, MatchReply)
        if not found.is_waiting:
            box.waiters.remove(waiter)
            await tell(waiter, "cancel")
        elif found.mismatch:
            box.limits[name], box.workflow_of[waiter] = found.mismatch
        elif not found.parcel:
            del box.events[name]
            await parcel.mark_used(name)
        else:
            box.waiters.remove(waiter)
            if await tell(waiter, "receive", pack(found.parcel.content)):
                await (parcel.mark_used if found.parcel.is_remembered else parcel.discard)(name)
                del box.events[name]

    async def _ask_leavers_to_stay(self, matching: asyncio.Future[RawValue]) -> None:
        """Tell the waiters that want to leave that this mailbox is alive, until `matching` is done.

        Otherwise they would give up behind a backlog, although their events came in time.
        """
        box = self._box
        while True:
            await until(lambda: matching.done() or len(box.leaving) > box.staying)
            if matching.done() or self._history.now().is_full():
                return
            if not workflow.patched("ask-leavers-to-stay"):
                return
            waiters = box.leaving[box.staying : box.staying + BATCH]
            box.staying += len(waiters)
            await asyncio.gather(*(tell(each, "stay") for each in waiters))

    async def _release(self, waiters: list[str]) -> None:
        box, gone = self._box, set(waiters)
        del box.leaving[: len(waiters)]
        box.staying = max(box.staying - len(waiters), 0)
        box.waiters = [each for each in box.waiters if each not in gone]
        await asyncio.gather(*(tell(each, "release") for each in waiters))

    async def _continue_as_new(self) -> None:
        """Continue as new or, if the state is too large, tell the newest waiters to join later.

        The state becomes too large at about 25,000 waiters.
        """
        box = self._box
        box.forget_the_gone()
        if size(state := pack(box)) <= MAX_INLINE_BYTES or len(box.waiters) <= BATCH:
            workflow.continue_as_new(state, memo={MEMO_KEY: pack(self._says_full)})
        box.waiters, newest = box.waiters[:-BATCH], box.waiters[-BATCH:]
        await asyncio.gather(*(tell(each, "come_back") for each in newest))

    async def _wait_for_work(self) -> None:
        box = self._box

        def has_work() -> object:
            is_outdated = self._says_full != self._is_full() or self._should_continue_as_new()
            return box.next_pair() or box.loose or box.leaving or is_outdated

        expiry = next(iter(box.events.values()), workflow.time() + CHECK_EVERY)
        await until(has_work, deadline=expiry)
        if not has_work():
            for waiter in box.waiters[:BATCH]:
                if not await tell(waiter, "ping"):  # the waiter was terminated
                    box.waiters.remove(waiter)

    def _has_expired(self, name: str) -> bool:
        return self._box.events[name] <= workflow.time()

    def _is_full(self) -> bool:
        return len(self._box.events) >= MAX_KEPT_EVENTS

    def _should_continue_as_new(self) -> bool:
        return self._history.suggests_continue_as_new() or self._history.now().is_full()


async def store_some(loose: dict[str, Delivery]) -> dict[str, Delivery]:
    """Move a few events from `loose` into parcels.

    The activity is local, because the input of a local activity is not stored in the history.
    """
    some = dict(islice(loose.items(), 10))
    await workflow.execute_local_activity(
        STORE_ACTIVITY, pack(some), start_to_close_timeout=timedelta(minutes=2)
    )
    for name in some:
        del loose[name]
    return some

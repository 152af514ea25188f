"""Posts a run's events to `FLOWDROP_WEBHOOK_URL`: in order, at least once, and signed.

The run hands its events to a separate workflow, so a dead listener never holds the run up.
When more events pile up there than a continue-as-new should carry, they wait in parcels.
"""

import asyncio
from datetime import timedelta
from itertools import accumulate, count, takewhile

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from flowdrop_temporal.engine.state import JournalEntry
from flowdrop_temporal.protocol.events import Parcel
from flowdrop_temporal.protocol.names import (
    FETCH_ACTIVITY,
    PARCEL_PREFIX,
    PARCEL_WORKFLOW,
    WEBHOOK_ACTIVITY,
    WEBHOOKS_WORKFLOW,
)
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.protocol.webhooks import GONE, Backoff, Outbox
from flowdrop_temporal.workflows import parcel
from flowdrop_temporal.workflows.common.commands import ONCE
from flowdrop_temporal.workflows.common.history import History
from flowdrop_temporal.workflows.common.signals import (
    CHECK_EVERY,
    SignalReceiver,
    signal,
    tell,
    until,
)

GIVE_UP_AFTER = timedelta(days=3)
LONGEST_BACKOFF = 600
"""Seconds between two attempts, unless the listener asks for more."""

PARCEL_BYTES = 250_000


@workflow.defn(name=WEBHOOKS_WORKFLOW, sandboxed=False)
class WebhooksWorkflow(SignalReceiver):
    """Posts one run's events in order, and backs off while the listener fails."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._outbox, self._history = unpack(raw, Outbox), History()

    @signal(Outbox)
    def post(self, more: Outbox) -> None:
        self._outbox.events.extend(more.events)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        box = self._outbox
        is_over = await self._as_format_1()
        while not is_over:
            if self._should_continue_as_new():
                await self._continue_as_new()
            elif box.sending:
                is_over = await self._try_the_oldest()
            elif box.parcels:
                box.sending = await self._fetch(box.parcels.pop(0))
            elif box.events:
                box.sending = _take_a_parcels_worth(box.events)
            else:
                is_over = await self._wait_for_events()
        await asyncio.gather(*map(parcel.discard, box.parcels))
        return pack(None)

    async def _try_the_oldest(self) -> bool:
        """Try to post the oldest event. Return True if no more events are to be posted.

        The pauses are timers rather than Temporal's retries, so that a continue-as-new can come
        between.
        """
        box, backoff = self._outbox, self._outbox.backoff or Backoff()
        if box.is_of_a_child and box.sending[0].type == "run.completed":
            return True
        await until(self._should_continue_as_new, deadline=backoff.not_before, summary="Back off")
        if self._should_continue_as_new():
            return False
        try:
            await self._attempt(box.sending[0], ONCE)
        except ActivityError as error:
            cause = error.cause if isinstance(error.cause, ApplicationError) else None
            if cause and cause.type == GONE:
                return True
            if backoff.waited < GIVE_UP_AFTER.total_seconds():
                box.backoff = _longer(backoff, cause.next_retry_delay if cause else None)
                return False
        box.backoff = None
        return box.sending.pop(0).type == "run.completed"

    def _attempt(self, event: JournalEntry, retries: RetryPolicy) -> asyncio.Future[None]:
        return workflow.start_activity(
            WEBHOOK_ACTIVITY,
            pack(Outbox(self._outbox.run, [event])),
            summary=event.type,
            start_to_close_timeout=timedelta(seconds=30),
            schedule_to_close_timeout=GIVE_UP_AFTER,  # it may queue behind a backlog of jobs
            retry_policy=retries,
        )

    async def _wait_for_events(self) -> bool:
        """Wait for events, for up to a day. Return True if the run was terminated."""
        events = self._outbox.events
        await until(lambda: events, deadline=workflow.time() + CHECK_EVERY)
        return not (events or await tell(self._outbox.run.run_id, "ping") or events)

    def _should_continue_as_new(self) -> bool:
        history = self._history.now()
        return history.suggests_continue_as_new or history.is_full()

    async def _continue_as_new(self) -> None:
        box, me = self._outbox, workflow.info().workflow_id
        while size(pack(box.events)) > PARCEL_BYTES:
            box.parcels.append(name := workflow.uuid4().hex)
            await workflow.start_child_workflow(
                PARCEL_WORKFLOW,
                pack(Parcel(me, _take_a_parcels_worth(box.events))),
                id=PARCEL_PREFIX + name,
                result_type=RawValue,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            )
        workflow.continue_as_new(pack(box))

    async def _fetch(self, name: str) -> list[JournalEntry]:
        reply = await workflow.execute_activity(
            FETCH_ACTIVITY,
            pack(name),
            result_type=RawValue,
            start_to_close_timeout=timedelta(seconds=30),
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=10)),
        )
        await parcel.discard(name)
        return unpack(reply, list[JournalEntry])

    async def _as_format_1(self) -> bool:
        """Replay what a worker of format 1 did. Return True if no more events are to be posted.

        Such a worker left the retries to Temporal, and so could not continue as new while they went
        on.
        """
        events, turns = self._outbox.events, count()

        def is_taken_over() -> bool:
            # A patch that was once replayed as false stays false, so each turn has its own.
            return workflow.patched(f"back-off-by-timers-{next(turns)}")

        while not is_taken_over():
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(pack(self._outbox))
            if await self._wait_for_events():
                return True
            if is_taken_over():
                break
            if not events:
                continue
            retries = RetryPolicy(maximum_interval=timedelta(seconds=LONGEST_BACKOFF))
            attempts = self._attempt(events[0], retries)
            while not attempts.done():
                await self._until_done_or_posted(attempts)
                if is_taken_over():
                    if not attempts.done() or attempts.exception():
                        attempts.cancel()
                        return False
                    return events.pop(0).type == "run.completed"
            attempts.exception()  # the history shows any failure, and the next event is tried
            if events.pop(0).type == "run.completed":
                return True
        return False

    async def _until_done_or_posted(self, attempts: asyncio.Future[None]) -> None:
        held = len(events := self._outbox.events)
        await until(lambda: attempts.done() or len(events) > held)


def _longer(backoff: Backoff, asked: timedelta | None) -> Backoff:
    pause = min(2 * backoff.pause or 1, LONGEST_BACKOFF)
    seconds = max(pause, asked.total_seconds() if asked else 0)
    return Backoff(pause, backoff.waited + seconds, workflow.time() + seconds)


def _take_a_parcels_worth(events: list[JournalEntry]) -> list[JournalEntry]:
    totals = accumulate(size(pack(each)) for each in events)
    taken = events[: sum(1 for _ in takewhile(lambda total: total <= PARCEL_BYTES, totals)) or 1]
    del events[: len(taken)]
    return taken

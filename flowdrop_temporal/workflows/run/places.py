"""A run's side of `workflows.line`: its own place, and those of its `rate_limit` jobs."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

from flowdrop_temporal.core.ids import InterruptId, RunId
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Interrupt
from flowdrop_temporal.jobs.limit_keys import digest
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.jobs.waits.rate_limit import RateLimitWait
from flowdrop_temporal.protocol.lines import (
    AHEAD_OF_RUNS,
    Guard,
    Joining,
    LineState,
    Offer,
    Outcome,
    Return,
    Ticket,
    first_ticket,
    line_of,
)
from flowdrop_temporal.protocol.names import (
    GUARD_WORKFLOW,
    JOIN_ACTIVITY,
    LINE_PREFIX,
    LINE_WORKFLOW,
    TASK_QUEUE_ACTIVITY,
)
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.workflows.common.signals import CHECK_EVERY, tell, until
from flowdrop_temporal.workflows.run.local_activities import LocalActivities


class Places:
    """Joins lines, and takes or declines what they offer.

    A continue-as-new may lose any signal in flight. The next execution then joins again, and the
    line asks about a place that has not come back.
    """

    def __init__(self, engine: Engine, launch: Launch, local: LocalActivities) -> None:
        self._engine, self._state, self._launch = engine, engine.state, launch
        self._local = local
        self._joined: set[InterruptId | None] = set()  # None stands for the run itself
        self._offer: Offer | None = None  # for the run itself, which has yet to take it
        self._is_guarded, self._queue_name = False, launch.limits_queue
        self._sending: dict[asyncio.Task[object], None] = {}

    async def wait_for_place(self, is_behind_a_turn: Callable[[], bool]) -> None:
        """Wait until the run may start its first job.

        A run that could not start anyway lets others go first. Otherwise it would block them while
        it is paused, or for ever if one of them is an earlier turn of its session.
        """
        state, launch, info = self._state, self._launch, workflow.info()
        place = state.place
        assert place
        since = launch.launched or state.started
        first = first_ticket(launch, place, info.workflow_id, since)
        ticket = replace(first, is_first_try=False, after=None)
        tickets = iter(() if info.continued_run_id else [first])

        def stands_aside() -> bool:
            return bool(state.signal or (state.awaits_turn and is_behind_a_turn()))

        while not state.ending:
            await self._queue(
                line_of(place, await self._home()),
                lambda: next(tickets, ticket),
                is_over=lambda: self._offer or state.ending,
                stands_aside=stands_aside,
                id=None,
            )
            await until(lambda: not state.awaits_turn or stands_aside() or state.ending)
            if not (offer := self._offer):
                return
            is_mine = not (stands_aside() or state.ending) and await self._confirm(offer)
            self._offer = None
            if is_mine:
                self._engine.take_place(offer.number)
                if ticket.is_guest:  # its worker may be gone by the time that the line asks
                    self.checked(offer)
                return
            self._give_back(offer, "declined")

    async def wait_in_line(self, interrupt: Interrupt, deadline: float | None) -> None:
        """Wait until a `rate_limit` lets the job pass, the run is ending, or the deadline."""
        state, waiting = self._state, interrupt.waiting
        assert isinstance(waiting, RateLimitWait)
        window, run_id = float(waiting.window), RunId(workflow.info().workflow_id)
        await self._queue(
            LINE_PREFIX + digest(await self._home(), waiting.digest, window, "rate"),
            lambda: Ticket(run_id, interrupt.created, waiting.limit, interrupt.id),
            is_over=lambda: interrupt.verdict or state.ending,
            stands_aside=lambda: bool(state.signal),
            id=interrupt.id,
            window=window,
            deadline=deadline,
        )

    async def leave(self) -> None:
        """Give the run's place back, and see out the signals in flight."""
        if (place := self._state.place) and place.number:
            line = line_of(place, await self._home())
            await tell(line, "give_back", pack(Return(place.number, "used")))
        elif offer := self._offer:
            self._offer = None
            self._give_back(offer, "declined")
        await until(lambda: not self._sending)

    # Signals from a line.

    def offered(self, offer: Offer) -> None:
        state = self._state
        if offer.interrupt_id:
            # Jobs that passed while their runs were paused would all go on at a resume.
            is_wanted = offer.interrupt_id in state.interrupts and not (
                state.signal or state.ending
            )
            if is_wanted and _is_in_time(offer):
                value = {"throttled": offer.is_throttled, "due": offer.at}
                self._engine.closed(Verdict(offer.interrupt_id, "resolved", workflow.time(), value))
                self._give_back(offer, "used")
                return
        elif state.awaits_place and not (self._offer or state.ending):
            self._offer = offer
            return
        self._give_back(offer, "declined")

    def checked(self, offer: Offer) -> None:
        """Guard the place if the run holds it, or else say that it does not."""
        place = self._state.place
        if place and place.number == offer.number:
            if not (self._is_guarded or self._state.finished):
                self._is_guarded = True
                self._send(self._start_guard(offer))
        elif offer != self._offer:
            self._give_back(offer, "unknown")

    # Signals to a line.

    async def _queue(
        self,
        line: str,
        ticket: Callable[[], Ticket],
        *,
        is_over: Callable[[], object],
        stands_aside: Callable[[], bool],
        id: InterruptId | None,
        window: float | None = None,
        deadline: float | None = None,
    ) -> None:
        """Be in the line until `is_over`.

        Someone may terminate the line. So this joins again after a day, and then ever more rarely.
        """

        def has_to_join() -> bool:
            return id not in self._joined and not stands_aside()

        patience = CHECK_EVERY
        while not is_over() and (deadline is None or workflow.time() < deadline):
            if has_to_join():
                self._joined.add(id)
                await self._join(line, ticket(), window, unless=is_over)
            again = workflow.time() + patience
            await until(
                lambda: is_over() or has_to_join(),
                deadline=deadline or again,
                summary="Wait in line",
            )
            if workflow.time() >= again:
                self._joined.discard(id)
                patience *= 2

    async def _join(
        self, line: str, ticket: Ticket, window: float | None, unless: Callable[[], object]
    ) -> None:
        """Signal the line or, if there is none, start it.

        A local activity does so if it can, as a worker then sends only as many joins at once as it
        has workflow tasks. The server sends a workflow's signals without any such bound, and after
        an outage thousands of them would contend for the line until none got through.
        """
        joining = Joining(line, await self._home(), ticket, window)
        if self._local.claim("join of a line"):
            with suppress(FailureError):
                await self._local.run(JOIN_ACTIVITY, pack(joining), "Get in line")
                return
        while not (await tell(line, "join", pack(ticket), unless=unless) or unless()):
            with suppress(WorkflowAlreadyStartedError):
                await workflow.start_child_workflow(
                    LINE_WORKFLOW,
                    pack(LineState(window, [ticket])),
                    id=line,
                    task_queue=joining.task_queue,
                    parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                    priority=AHEAD_OF_RUNS,
                )
                return

    async def _confirm(self, offer: Offer) -> bool:
        """An offer that can lapse holds only if the line has our word before it does."""
        if offer.lapses and _is_in_time(offer):
            await tell(offer.line, "taken", pack(offer.number))
        return _is_in_time(offer)

    async def _start_guard(self, offer: Offer) -> None:
        await workflow.start_child_workflow(
            GUARD_WORKFLOW,
            pack(Guard(offer.line, offer.number, workflow.info().run_id)),
            id=f"{LINE_PREFIX}guard-{workflow.uuid4()}",
            task_queue=await self._home(),
            static_summary="Gives the place back if this is terminated",
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
            priority=AHEAD_OF_RUNS,
        )

    def _give_back(self, offer: Offer, outcome: Outcome) -> None:
        self._joined.discard(offer.interrupt_id)
        self._send(tell(offer.line, "give_back", pack(Return(offer.number, outcome))))

    def _send(self, work: Coroutine[Any, Any, object]) -> None:
        self._sending[task := asyncio.create_task(work)] = None
        task.add_done_callback(self._sending.pop)

    async def _home(self) -> str:
        """The task queue of the run's lines. Only `FlowDrop.start` puts it into the launch."""
        if not self._queue_name:
            raw = await workflow.execute_activity(
                TASK_QUEUE_ACTIVITY,
                result_type=RawValue,
                start_to_close_timeout=timedelta(seconds=10),
            )
            self._queue_name = unpack(raw, str)
        return self._queue_name


def _is_in_time(offer: Offer) -> bool:
    """With a second to spare, as the clocks of Temporal's servers may differ."""
    return offer.lapses is None or workflow.time() < offer.lapses - 1

"""The workflows of a line: the line itself, and the pages of a long one."""

import asyncio

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.protocol.lines import (
    Guard,
    Holder,
    LineGuard,
    LineState,
    Page,
    Return,
    Ticket,
)
from flowdrop_temporal.protocol.names import (
    LINE_GUARD_WORKFLOW,
    LINE_PAGE_WORKFLOW,
    LINE_PREFIX,
    LINE_WORKFLOW,
)
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.workflows.common.signals import (
    CHECK_EVERY,
    SignalReceiver,
    despite_cancel,
    is_cancelled,
    signal,
    tell,
    until,
)
from flowdrop_temporal.workflows.line.order import BATCH, Order

MOST_EVENTS = 1000
"""A short history is quick to replay, which matters as signals pile up meanwhile."""

PAGES_AT_ONCE = 10
PAGE_PATIENCE = 60


@workflow.defn(name=LINE_WORKFLOW, sandboxed=False)
class LineWorkflow(SignalReceiver):
    """Offers the places of one limit in order, and ends when nobody holds or wants one."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._state = state = unpack(raw, LineState)
        self._order = Order(workflow.info().workflow_id, state, lambda: workflow.uuid4().hex[:12])
        self._is_guarded = False
        while state.arrivals:
            self.join(state.arrivals.pop())

    @signal(Ticket)
    def join(self, ticket: Ticket) -> None:
        self._order.join(ticket, workflow.time())

    @signal(str)
    def taken(self, number: str) -> None:
        self._order.taken(number)

    @signal(Return)
    def give_back(self, place: Return) -> None:
        self._order.free(place.number, place.outcome, workflow.time())

    @signal(Guard)
    def guarded(self, guard: Guard) -> None:
        self._order.guarded(guard, workflow.time())

    @signal(Guard)
    def unguarded(self, guard: Guard) -> None:
        self._order.unguarded(guard, workflow.time())

    @signal(Page)
    def page(self, page: Page) -> None:
        self._order.take_back(page)

    @signal(LineState)
    def restore(self, lost: LineState) -> None:
        self._order.restore(lost, workflow.time())

    @workflow.query
    def state(self) -> RawValue:
        return pack(self._state)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        while True:
            try:
                return await self._serve()
            except asyncio.CancelledError:
                # A line that ended would forget who holds its places, so it ignores a cancel.
                if not is_cancelled():
                    raise

    async def _serve(self) -> RawValue:
        order = self._order
        while True:
            order.pass_time(now := workflow.time())
            if order.is_idle:
                return pack(None)
            if order.is_long:
                await despite_cancel(self._store_pages())
            elif _should_continue_as_new():
                workflow.continue_as_new(pack(self._state))
            elif page := order.page_that_is_next():
                await despite_cancel(self._fetch_page(page))
            elif admitted := order.admit(now):
                await despite_cancel(self._offer(admitted))
            elif due := order.to_check(now):
                await despite_cancel(asyncio.gather(*map(self._check, due)))
            elif self._needs_guard():
                await despite_cancel(self._start_guard())
            else:
                await self._wait_for_work()

    def _needs_guard(self) -> bool:
        return not self._is_guarded and self._order.is_worth_guarding

    async def _start_guard(self) -> None:
        self._is_guarded, info = True, workflow.info()
        await workflow.start_child_workflow(
            LINE_GUARD_WORKFLOW,
            pack(LineGuard(info.workflow_id, info.run_id)),
            id=f"{LINE_PREFIX}guard-{workflow.uuid4()}",
            static_summary="Brings the line back if this is terminated",
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        )

    async def _offer(self, admitted: list[Holder]) -> None:
        sent = (tell(each.ticket.run_id, "offer", pack(each.offer)) for each in admitted)
        heard = await asyncio.gather(*sent)
        for holder, has_heard in zip(admitted, heard, strict=True):
            if not has_heard:
                self._order.withdraw(holder.offer.number)
        if not heard[-1]:
            await self._skip_the_ended()

    async def _skip_the_ended(self) -> None:
        """Ping ever more of the next runs at once, as a whole backlog may have been cancelled."""
        count = 2
        while (some := self._state.tickets[:count]) and not _should_continue_as_new():
            heard = await asyncio.gather(*(tell(each.run_id, "ping") for each in some))
            self._order.drop(
                {k.name for k, is_open in zip(some, heard, strict=True) if not is_open}
            )
            if any(heard):
                return
            count = min(4 * count, BATCH)

    async def _check(self, holder: Holder) -> None:
        if not await tell(holder.ticket.run_id, "check_place", pack(holder.offer)):
            self._order.free(holder.offer.number, "used", workflow.time())

    async def _store_pages(self) -> None:
        pages: list[Page] = []
        while self._order.is_long and len(pages) < PAGES_AT_ONCE:
            pages.append(self._order.cut_page(f"{LINE_PREFIX}page-{workflow.uuid4()}"))
        await asyncio.gather(
            *(
                workflow.start_child_workflow(
                    LINE_PAGE_WORKFLOW,
                    pack(page),
                    id=page.id,
                    parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                )
                for page in pages
            )
        )

    async def _fetch_page(self, id: str) -> None:
        pages = self._state.pages
        if await tell(id, "wanted"):
            await until(lambda: id not in pages, deadline=workflow.time() + PAGE_PATIENCE)
        else:  # it was terminated, and its runs will join again
            pages.pop(id, None)

    async def _wait_for_work(self) -> None:
        order, moment = self._order, self._order.next_moment()

        def has_work() -> object:
            is_due = order.is_idle or order.is_long or order.next_moment() < moment
            is_due = is_due or self._needs_guard() or _should_continue_as_new()
            return is_due or order.page_that_is_next()

        # A timer is in whole milliseconds, and must not fire before the moment.
        await until(has_work, deadline=moment + 0.001)


def _should_continue_as_new() -> bool:
    info = workflow.info()
    return info.get_current_history_length() > MOST_EVENTS or info.is_continue_as_new_suggested()


@workflow.defn(name=LINE_PAGE_WORKFLOW, sandboxed=False)
class LinePageWorkflow(SignalReceiver):
    """Keeps some tickets until their line wants them, or is gone."""

    def __init__(self) -> None:
        self._is_wanted = False

    @signal()
    def wanted(self) -> None:
        self._is_wanted = True

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        await despite_cancel(self._keep(raw, unpack(raw, Page).line))
        return pack(None)

    async def _keep(self, page: RawValue, line: str) -> None:
        while True:
            await until(lambda: self._is_wanted, deadline=workflow.time() + CHECK_EVERY)
            if self._is_wanted:
                await tell(line, "page", page)
                return
            if not await tell(line, "ping"):
                return

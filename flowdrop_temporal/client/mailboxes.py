"""Delivers an event in two steps: start its parcel, and then notify its key's mailbox.

Neither step needs a worker. An event that the mailbox has no room for is refused.
"""

import asyncio
from contextlib import suppress

from temporalio.client import Client, WorkflowExecutionDescription
from temporalio.common import RawValue
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.parcels import described_if_open, keep_in_parcel, unless_ended
from flowdrop_temporal.core.errors import UnavailableError
from flowdrop_temporal.protocol.events import (
    MAX_KEPT_EVENTS,
    Delivery,
    EventNotice,
    MailboxState,
    Parcel,
    parcel_name,
)
from flowdrop_temporal.protocol.names import (
    INLINE_MAILBOX_WORKFLOW,
    INTERRUPT_PREFIX,
    MAILBOX_WORKFLOW,
    MEMO_KEY,
)
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.workflows.common.history import FULL_AT_BYTES, FULL_AT_EVENTS

_BEHIND = "This key has too many events that no worker has seen yet."


class Mailboxes:
    """Sends events to the mailbox workflows, of which each key has one."""

    def __init__(self, client: Client) -> None:
        self._client, self._inline_turn = client, asyncio.Lock()

    async def deliver(self, id: str, event: Delivery, task_queue: str, *, has_own_id: bool) -> None:
        """Deliver to the mailbox `id`, trying again if it starts, ends or continues as new
        meanwhile.
        """
        notice = None
        # A sender who is limited to some workflows must not use up the ids of other senders.
        sender = "" if event.workflows is None else f"{event.workflows}\n"
        name, parcel = parcel_name(id, sender + event.answer.id), Parcel(id, event, has_own_id)
        while True:
            mailbox = await self._with_room(id)
            if mailbox and mailbox.workflow_type == INLINE_MAILBOX_WORKFLOW:
                if event.workflows is not None:  # it would give the event to any waiter
                    raise _refusal("A run of release 0.1.0 still uses this key.")
                if await self._deliver_inline(id, event):
                    return
                continue
            if not (
                notice := notice or await keep_in_parcel(self._client, name, parcel, task_queue)
            ):
                return  # this repeats an event that a job has already taken
            if mailbox:
                if await self._signal(mailbox, "notice", pack(notice)):
                    return
            elif await self._start(id, notice, task_queue):
                return

    async def _with_room(self, id: str) -> WorkflowExecutionDescription | None:
        """The open mailbox, if there is one. Raises `UnavailableError` if it is full."""
        if not (mailbox := await described_if_open(self._client, id)) or mailbox.close_time:
            return None
        with rpc.decoding():
            memo = await mailbox.memo_value(MEMO_KEY, None, type_hint=RawValue)
        if memo and rpc.decoded(memo, bool):
            raise _refusal(f"This key has {MAX_KEPT_EVENTS:,} events that no job has taken yet.")
        if mailbox.history_length >= FULL_AT_EVENTS and mailbox.workflow_type == MAILBOX_WORKFLOW:
            raise _refusal(_BEHIND)
        return mailbox

    async def _start(self, id: str, notice: EventNotice, task_queue: str) -> bool:
        """Start the mailbox with one notice. False if another sender has just started it.

        Signal-with-start is not used because it could reach an inline mailbox, whose older worker
        would drop the notice.
        """
        with suppress(WorkflowAlreadyStartedError):
            await self._client.start_workflow(
                MAILBOX_WORKFLOW,
                pack(MailboxState({notice.parcel: notice.kept_until})),
                id=id,
                task_queue=task_queue,
                rpc_timeout=rpc.TIMEOUT,
            )
            return True
        return False

    async def _deliver_inline(self, id: str, event: Delivery) -> bool:
        """Signal a whole event to an inline mailbox, which keeps events in its own history.

        Deliveries take turns, so that each one checks the history's size after the previous one.
        """
        async with self._inline_turn:
            mailbox = await described_if_open(self._client, id)
            if not mailbox or mailbox.workflow_type != INLINE_MAILBOX_WORKFLOW:
                return False
            size = mailbox.raw_info.history_size_bytes
            if size < FULL_AT_BYTES and mailbox.history_length < FULL_AT_EVENTS:
                return await self._signal(mailbox, "deliver", pack(event))
        # A `leave` for a waiter that does not exist wakes the mailbox, so that a newer worker makes
        # room in it.
        if not mailbox.raw_description.HasField("pending_workflow_task"):
            await self._signal(mailbox, "leave", pack(INTERRUPT_PREFIX + "none"))
        raise _refusal(_BEHIND)

    async def _signal(
        self, mailbox: WorkflowExecutionDescription, name: str, message: RawValue
    ) -> bool:
        handle = rpc.handle(self._client, mailbox.id, mailbox.run_id)
        try:
            with unless_ended():
                await handle.signal(name, message, rpc_timeout=rpc.TIMEOUT)
                return True
        except RPCError as error:
            if "limit for signal events" in error.message:
                raise _refusal(_BEHIND) from None
            raise
        return False


def _refusal(why: str) -> UnavailableError:
    return UnavailableError(f"{why} Send this one again later.", code="TOO_MANY_EVENTS")

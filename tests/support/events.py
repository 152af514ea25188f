"""Delivers an event as a client of the first release does: inside its signal."""

import time

from flowdrop_temporal.protocol.events import Delivery, InlineMailboxState, mailbox_id
from flowdrop_temporal.protocol.interrupts import Answer
from flowdrop_temporal.protocol.names import INLINE_MAILBOX_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack


async def deliver_as_format_1(flowdrop, key, value, id, kept_for=3600):
    now = time.time()
    await flowdrop.client.start_workflow(
        INLINE_MAILBOX_WORKFLOW,
        pack(InlineMailboxState()),
        id=mailbox_id(key),
        task_queue=flowdrop.task_queue,
        start_signal="deliver",
        start_signal_args=[pack(Delivery(Answer(id, now, value), now + kept_for))],
    )

"""Delivers an event as a client of the first release does: inside its signal."""

import time

from flowdrop_temporal.durable.mailbox import mailbox_id
from flowdrop_temporal.durable.messages import INLINE_MAILBOX_WORKFLOW, Answer, Delivery, Mail
from flowdrop_temporal.durable.wire import pack


async def deliver_as_format_1(flowdrop, key, value, id, kept_for=3600):
    now = time.time()
    await flowdrop.client.start_workflow(
        INLINE_MAILBOX_WORKFLOW,
        pack(Mail()),
        id=mailbox_id(key),
        task_queue=flowdrop.task_queue,
        start_signal="deliver",
        start_signal_args=[pack(Delivery(Answer(id, now, value), now + kept_for))],
    )

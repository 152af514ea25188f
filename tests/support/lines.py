"""Looking at the lines of concurrency keys."""

import time

from flowdrop_temporal.protocol.lines import Ticket
from flowdrop_temporal.protocol.names import GUARD_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack


async def fill_line(client, line, count):
    """Put tickets of runs that do not exist at the back of the line, as cancelled runs leave."""
    handle, now = client.get_workflow_handle(line), time.time()
    for number in range(count):
        await handle.signal("join", pack(Ticket(f"gone-{number}", now + number / 1e6)))


async def is_guarded(client, run):
    described = (await client.get_workflow_handle(run.id).describe()).raw_description
    return any(each.workflow_type_name == GUARD_WORKFLOW for each in described.pending_children)

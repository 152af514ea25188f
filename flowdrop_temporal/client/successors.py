"""Which run carries on a run. There is only ever one, since a yes is good for one effect.

The claim is a link with a fixed id, so Temporal decides between simultaneous requests. It is made
before the successor starts. A second link says that the successor has begun to use what it keeps.

A claim is void if another launch has taken its successor's id. The next claim has the next number.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count

from temporalio.client import Client
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.executions import Execution
from flowdrop_temporal.client.relatives import link_prefix, start_link
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.protocol.names import MEMO_KEY, RERUN_LINK_WORKFLOW, RUN_WORKFLOW
from flowdrop_temporal.protocol.runs import Launch

_BEGUN = "successor-begun"


@dataclass(frozen=True)
class Claim:
    successor: str
    at: datetime


async def claim_on(client: Client, source: Execution) -> Claim | None:
    """The latest claim, unless it is void."""
    latest, numbers = None, count(1)
    while found := await _read(client, source, _claim_name(next(numbers))):
        latest = found
    return None if latest and await _is_void(client, source, latest) else latest


async def claim(client: Client, source: Execution, successor: str, task_queue: str) -> str:
    """Claim the source, and return the id of the run that has the claim."""
    prefix, numbers = link_prefix(source), count(1)
    while not await start_link(client, prefix + _claim_name(next(numbers)), successor, task_queue):
        if found := await claim_on(client, source):
            return found.successor
    return successor


async def note_begun(client: Client, source: Execution, successor: str, task_queue: str) -> None:
    await start_link(client, link_prefix(source) + _BEGUN, successor, task_queue)


async def has_begun(client: Client, source: Execution) -> bool:
    return await _read(client, source, _BEGUN) is not None


def _claim_name(number: int) -> str:
    return "successor" if number == 1 else f"successor-{number}"


async def _is_void(client: Client, source: Execution, claim: Claim) -> bool:
    if await has_begun(client, source):  # the successor may be erased since, and its id used again
        return False
    handle = rpc.handle(client, claim.successor)
    try:
        with rpc.translated():
            holder = await handle.describe(rpc_timeout=rpc.TIMEOUT)
        if holder.workflow_type != RUN_WORKFLOW:
            return True
        if holder.parent_id:  # a sub-workflow makes its own claim, so it has its id already
            return False
        launch = await rpc.argument(client, handle, Launch)
    except NotFoundError:  # it may yet start
        return False
    return not launch.source or launch.source.id != source.description.id


async def _read(client: Client, source: Execution, name: str) -> Claim | None:
    with suppress(NotFoundError):
        handle = rpc.handle(client, link_prefix(source) + name)
        link = await rpc.describe(handle, (RERUN_LINK_WORKFLOW,), "")
        with rpc.decoding():
            raw = await link.memo_value(MEMO_KEY, type_hint=RawValue)
        return Claim(rpc.decoded(raw, str), link.start_time)
    return None

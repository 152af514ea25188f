"""Which run carries on a run. There is only ever one, since a yes is good for one effect.

The claim is a link with a fixed id, so Temporal decides between simultaneous requests. It is made
before the successor starts. A second link says that the successor has begun to use what it keeps.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from temporalio.client import Client
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.executions import Execution
from flowdrop_temporal.client.relatives import link_prefix, start_link
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.protocol.names import MEMO_KEY, RERUN_LINK_WORKFLOW

_CLAIM, _BEGUN = "successor", "successor-begun"


@dataclass(frozen=True)
class Claim:
    successor: str
    at: datetime


async def claim_on(client: Client, source: Execution) -> Claim | None:
    return await _read(client, source, _CLAIM)


async def claim(client: Client, source: Execution, successor: str, task_queue: str) -> str:
    """Claim the source, and return the id of the run that has the claim."""
    if await start_link(client, link_prefix(source) + _CLAIM, successor, task_queue):
        return successor
    found = await claim_on(client, source)
    assert found
    return found.successor


async def note_begun(client: Client, source: Execution, successor: str, task_queue: str) -> None:
    await start_link(client, link_prefix(source) + _BEGUN, successor, task_queue)


async def has_begun(client: Client, source: Execution) -> bool:
    return await _read(client, source, _BEGUN) is not None


async def _read(client: Client, source: Execution, name: str) -> Claim | None:
    with suppress(NotFoundError):
        handle = rpc.handle(client, link_prefix(source) + name)
        link = await rpc.describe(handle, (RERUN_LINK_WORKFLOW,), "")
        with rpc.decoding():
            raw = await link.memo_value(MEMO_KEY, type_hint=RawValue)
        return Claim(rpc.decoded(raw, str), link.start_time)
    return None

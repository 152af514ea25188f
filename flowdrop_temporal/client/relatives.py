"""The runs that a run comes from, and those that come from it. None of this needs a worker."""

import asyncio
import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio.client import Client
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.executions import Execution, Executions
from flowdrop_temporal.client.records import memo_of
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.protocol.names import (
    MAP_WORKFLOW,
    MEMO_KEY,
    RERUN_LINK_PREFIX,
    RERUN_LINK_WORKFLOW,
    RUN_WORKFLOW,
)
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.workflows.run.end import compensation_prefix

MAX_RERUNS = 20
"""How many of a run's reruns are named: the newest."""

LINK_TIMEOUT = timedelta(days=1)
"""The server closes a link after this time, if no worker has. It is found all the same."""


@dataclass(frozen=True)
class Relatives:
    """The ids of the runs that are related to one run."""

    parent: str | None = None  # the run whose job started this one
    map_id: str | None = None  # with `item`, if that job is a `map`
    item: int | None = None
    compensates: str | None = None
    compensation: str | None = None
    rerun_of: str | None = None
    reruns: list[str] = field(default_factory=list)  # oldest first


@dataclass(frozen=True)
class MapRecord:
    """The workflow of a `map` job. It is no run, but it is the parent of its items' runs."""

    id: str
    parent: str | None  # the run that has the job
    workflow_id: str  # of its items


async def find_map(client: Client, id: str) -> MapRecord:
    found = await rpc.describe(rpc.handle(client, id), (MAP_WORKFLOW,), f"There is no map {id!r}.")
    return MapRecord(id, found.parent_id, (await memo_of(found)).workflow_id)


async def origin_of(client: Client, run_id: str) -> Relatives:
    """Which run started this one, and how.

    Temporal's parent may also be a map, or a workflow of the team's, or be past its retention.
    """
    run = await rpc.describe(
        rpc.handle(client, run_id), (RUN_WORKFLOW,), f"There is no run {run_id!r}."
    )
    if not (above := run.parent_id):
        return Relatives()
    if run.id.startswith(compensation_prefix(above)):
        return Relatives(compensates=above)
    with suppress(NotFoundError):
        found = await rpc.describe(rpc.handle(client, above), (RUN_WORKFLOW, MAP_WORKFLOW), "")
        if found.workflow_type == RUN_WORKFLOW:
            return Relatives(parent=above)
        return Relatives(found.parent_id, above, item=int(run.id.removeprefix(f"{above}-")))
    return Relatives()


async def link_rerun(client: Client, source: Execution, rerun_id: str, task_queue: str) -> None:
    """Note that `source` is rerun. This comes first, so that no rerun is ever without its link."""
    id = link_prefix(source) + hashlib.sha256(rerun_id.encode()).hexdigest()[:16]
    await start_link(client, id, rerun_id, task_queue)


async def start_link(client: Client, id: str, rerun_id: str, task_queue: str) -> bool:
    """Return False if a link has this id already."""
    with rpc.translated(), suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(
            RERUN_LINK_WORKFLOW,
            id=id,
            task_queue=task_queue,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            execution_timeout=LINK_TIMEOUT,
            memo={MEMO_KEY: pack(rerun_id)},
            rpc_timeout=rpc.TIMEOUT,
        )
        return True
    return False


async def reruns_of(executions: Executions, source: Execution) -> list[str]:
    """The reruns that have a link. A link whose rerun was refused, or is gone, is left out."""

    async def is_rerun(id: str) -> bool:
        with suppress(NotFoundError):
            launch = await executions.launch(await executions.find(id))
            return launch.rerun_of == source.description.id
        return False

    query = f"WorkflowId STARTS_WITH '{link_prefix(source)}'"
    with rpc.translated():
        listed = executions.client.list_workflows(query, limit=MAX_RERUNS, rpc_timeout=rpc.TIMEOUT)
        links = sorted([each async for each in listed], key=lambda each: each.start_time)
    with rpc.decoding():
        memos = [await each.memo_value(MEMO_KEY, type_hint=RawValue) for each in links]
    ids = list(dict.fromkeys(rpc.decoded(raw, str) for raw in memos))
    checks = await asyncio.gather(*map(is_rerun, ids))
    return [id for id, is_one in zip(ids, checks, strict=True) if is_one]


def link_prefix(source: Execution) -> str:
    """A run's id may be used again after its retention, but that of its first execution is not."""
    return f"{RERUN_LINK_PREFIX}{source.description.raw_info.first_run_id}-"

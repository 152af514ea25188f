"""Erases a run: decides whether it may go yet, and what of it has to stay."""

import asyncio
import time
from contextlib import suppress

from temporalio.client import Client, WorkflowExecutionDescription

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.erasing import histories
from flowdrop_temporal.client.erasing.erasure import Erasure, erase
from flowdrop_temporal.client.erasing.family import RUNS, Family, Kept, Member
from flowdrop_temporal.client.erasing.mentions import digests_in
from flowdrop_temporal.client.erasing.store import store_of
from flowdrop_temporal.client.executions import Execution, Executions
from flowdrop_temporal.client.relatives import reruns_of
from flowdrop_temporal.client.run_index import RunIndex
from flowdrop_temporal.client.successors import claim_on
from flowdrop_temporal.core.errors import ConflictError, InputError, NotFoundError
from flowdrop_temporal.jobs.waits.team_workflow import BRIDGE_WORKFLOW
from flowdrop_temporal.memory.places import Ledgers
from flowdrop_temporal.protocol.memory import session_uuid
from flowdrop_temporal.protocol.names import RUN_WORKFLOW, WEBHOOKS_WORKFLOW

SETTLING = 3
"""Seconds after a run's end for which an erase waits for what closes a moment after a run."""


async def erase_run(
    executions: Executions, index: RunIndex, id: str, *, drop_webhooks: bool, dry_run: bool
) -> Erasure:
    client = executions.client
    try:
        run = await executions.find(id)
    except NotFoundError:
        await _finish_covering(client, id)
        raise
    if not (closed := run.description.close_time):
        raise ConflictError(f"The run {id!r} is open. Cancel it first.", code="PIPELINE_OPEN")
    while True:
        family = Family(client)
        root = await family.add_run(run.description)
        if not (refusal := _refusal(family, drop_webhooks)):
            break
        if abs(time.time() - closed.timestamp()) > SETTLING:
            raise refusal
        await asyncio.sleep(0.3)
    if await family.has_its_blobs(root):
        await _look_around(executions, run, family)
    spared = await _needed_by_a_parent(client, root, family)
    spared |= await _needed_by_a_schedule(client, run.description, root, family)
    erasure = await erase(client, id, family, spared=spared, dry_run=dry_run)
    if not dry_run:
        runs = (each for each in family.members.values() if each.type == RUN_WORKFLOW)
        gone = {reading.execution for each in runs for reading in each.readings}
        executions.forget(gone)
        index.erased.extend(gone)
    return erasure


async def _finish_covering(client: Client, id: str) -> None:
    """Free the id, if an erase was interrupted at its very last step."""
    with suppress(NotFoundError):
        cover = await rpc.describe(rpc.handle(client, id), (histories.COVER,), "")
        await histories.delete(client, id, cover.run_id)


def _refusal(family: Family, drop_webhooks: bool) -> ConflictError | None:
    """Work that is still going on is never cut off. Any other open workflow only waits."""
    for member in (each for each in family.members.values() if each.is_open):
        if member.type in (*RUNS, BRIDGE_WORKFLOW):
            message = f"The run has started {member.id!r}, which is still open."
            return ConflictError(f"{message} Let it end, or cancel it.", code="PIPELINE_OPEN")
        if member.type == WEBHOOKS_WORKFLOW and not drop_webhooks:
            run = family.members.get(member.readings[-1].parent.workflow_id)
            # Those of a terminated run wait for a last event that never comes.
            if not (run and run.readings and run.readings[-1].closing == "cut off"):
                message = "Webhooks of the run are still being delivered."
                advice = "Wait for the listener, or erase it with `drop_webhooks`."
                return ConflictError(f"{message} {advice}", code="WEBHOOKS_PENDING")
    return None


async def _look_around(executions: Executions, run: Execution, family: Family) -> None:
    """Add a session that bears the run's id, and note the copies of its data that stay.

    The link by which an earlier run names this one stays too. It has only an id, and keeps that run
    from being carried on twice.
    """
    client, id, launch = executions.client, run.description.id, await executions.launch(run)
    if launch.session is not None:
        why = "This session keeps its transcript and its memory until it is erased."
        family.kept[Kept(session_uuid(launch.session), why)] = None
    else:
        ledger = Ledgers(client, launch.memory_queue or run.description.task_queue).session(id)
        with rpc.translated():
            session = await ledger.read()
        if session and not (session.count or session.workflow_id):
            await family.add_ledgers(ledger.id, session.parts)
            family.members[ledger.id].is_named_in_data = True
    if launch.rerun_of and await histories.described(client, launch.rerun_of):
        family.kept[Kept(launch.rerun_of, "The run is a rerun of this one.")] = None
    if successor := await _open_successor(executions, run):
        message = f"The open run {successor!r} carries this one on, and reads its jobs."
        raise ConflictError(f"{message} Let it end, or cancel it.", code="PIPELINE_OPEN")
    for rerun in await reruns_of(executions, run):
        family.kept[Kept(rerun, "This rerun has the same inputs.")] = None


async def _open_successor(executions: Executions, run: Execution) -> str | None:
    """A run reads the history of each run before it, so the whole chain counts."""
    seen = set()  # an id that was erased and used again could lead back
    with suppress(NotFoundError):
        while (claim := await claim_on(executions.client, run)) and claim.successor not in seen:
            seen.add(claim.successor)
            if not (run := await executions.find(claim.successor)).is_closed:
                return claim.successor
    return None


async def _needed_by_a_parent(client: Client, root: Member, family: Family) -> set[str]:
    parent = root.readings[-1].parent if root.readings else None
    if not (parent and parent.workflow_id):
        return set()
    if not (above := await histories.read(client, parent.workflow_id, parent.run_id)):
        return set()
    why = "This workflow started the run, and has its inputs and its result."
    family.kept[Kept(parent.workflow_id, why)] = None
    return digests_in(*(each.data for each in above.references))


async def _needed_by_a_schedule(
    client: Client, run: WorkflowExecutionDescription, root: Member, family: Family
) -> set[str]:
    """Temporal hands a scheduled run's result to the next run, which cannot start without it."""
    if store_of(client) and await _is_a_schedules_id(client, run.id):
        root.is_whole = False  # the schedule's launch is stored under the same id
    if not (found := run.search_attributes.get("TemporalScheduledById")):
        return set()
    why = "This schedule has the run's launch. Temporal gives the result to its next run."
    family.kept[Kept(str(found[0]), why)] = None
    return digests_in(*(k.data for each in root.readings for k in each.closing_references))


async def _is_a_schedules_id(client: Client, id: str) -> bool:
    with suppress(NotFoundError, InputError), rpc.translated():
        return bool(await client.get_schedule_handle(id).describe(rpc_timeout=rpc.TIMEOUT))
    return bool(await histories.listed_by(client, "TemporalScheduledById", id))

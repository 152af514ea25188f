"""Erases a session together with the runs of its turns."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from flowdrop_temporal.client.erasing.erasure import Erasure
from flowdrop_temporal.client.erasing.runs import erase_run
from flowdrop_temporal.client.erasing.store import is_missing
from flowdrop_temporal.client.executions import Executions
from flowdrop_temporal.client.run_index import RunIndex
from flowdrop_temporal.client.sessions import Sessions
from flowdrop_temporal.core.errors import ConflictError, NotFoundError
from flowdrop_temporal.protocol.memory import session_uuid


async def erase_session(
    sessions: Sessions,
    executions: Executions,
    index: RunIndex,
    name: str,
    *,
    drop_webhooks: bool,
    dry_run: bool,
    only: Callable[[str], bool],
) -> Erasure:
    """The runs go first, since only the session knows them."""
    session = await sessions.get(name, of_anyone=True, or_deleted=True)
    run_ids: dict[str, None] = {turn.run_id: None for turn in session.turns}
    run_ids |= {line["run_id"]: None async for line in sessions.lines(session, only_ended=True)}
    turns = [id for id in run_ids if await _is_turn(executions, id, session.id)]
    runs = {id: await executions.find(id) for id in turns}
    if not all(only(each.memo.workflow_id) for each in runs.values()):
        message = "The session has turns of workflows that are not yours."
        raise ConflictError(message, code="TURNS_OF_OTHERS")
    for id, run in runs.items():
        if not run.is_closed:
            message = f"The session's turn {id!r} is open. Cancel it first."
            raise ConflictError(message, code="PIPELINE_OPEN")
    parts = []
    for id in turns:
        with suppress(NotFoundError):
            parts.append(
                await erase_run(executions, index, id, drop_webhooks=drop_webhooks, dry_run=dry_run)
            )
    parts.append(await sessions.erase_ledgers(session.stored, dry_run=dry_run))
    gone = {session.id, *turns}
    return replace(
        parts[-1],
        workflows=[workflow for each in parts for workflow in each.workflows],
        blobs=sorted({digest for each in parts for digest in each.blobs}),
        kept=list({kept: None for each in parts for kept in each.kept if kept.id not in gone}),
        pending=sum(each.pending for each in parts),
    )


async def _is_turn(executions: Executions, run_id: str, session_id: str) -> bool:
    """False if the run is gone, or if another has its id now."""
    try:
        name = (await executions.launch(await executions.find(run_id))).session
    except NotFoundError:
        return False
    except Exception as error:
        if not is_missing(error):
            raise
        return True  # an erase was interrupted after it had removed the launch's blob
    return name is not None and session_uuid(name) == session_id

"""Reads a timer by its id. Only its run knows of it."""

from contextlib import suppress

from flowdrop_temporal.client.executions import Executions
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.report import published


async def find_timer(executions: Executions, run_id: RunId, id: str) -> dict[str, Json]:
    """This needs a worker while the run is open, unless the timer is the wait in its memo."""
    with suppress(NotFoundError):
        execution = await executions.find(run_id)
        shown, is_over = execution.memo.waits_on, execution.summary.is_over
        if shown and shown.id == id and not is_over:
            return dict(published(shown, run_id, execution.memo.workflow_id))
        for pending in (True, False):  # the others have to be looked for in the whole journal
            for each in await Run(executions, run_id).interrupts(pending=pending):
                if each["id"] == id:
                    return each
    raise NotFoundError(f"There is no interrupt {id!r}.")

"""What the caller of a tool is told of its run: the result, or how to come back for it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from sse_starlette.sse import AppStatus

from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.core.errors import NotFoundError, UnavailableError
from flowdrop_temporal.core.values import JsonObject, dumps
from flowdrop_temporal.engine.report import RunResult
from flowdrop_temporal.jobs.waits import KINDS

RESULT_TOOL = "get_run_result"

MAX_WAIT_SECONDS = 25
"""Clients and proxies commonly give a request up after 30 or 60 s, and would lose the run's id."""

_PAUSES = {
    "signal": "An operator has paused it.",
    "temporal": "An operator has paused it.",
    "hold": "A step has failed, and waits for an operator to retry it.",
}


@dataclass(frozen=True)
class Answer:
    """A tool's result: `text` for a model, and `data` for a program."""

    text: str
    data: JsonObject
    is_error: bool = False


async def answer_of(
    flowdrop: FlowDrop, run: Run, seconds: float, *, leaves_at_rest: bool
) -> Answer:
    """Wait for the run's end. With `leaves_at_rest`, stop as soon as it needs a person."""
    deadline, delay, need = time.monotonic() + seconds, 0.1, None
    ending = asyncio.create_task(run.result())
    try:
        # The run goes on while Temporal is out of our reach, so the caller still needs its id.
        with suppress(UnavailableError):
            while True:
                if (await asyncio.wait([ending], timeout=delay))[0]:
                    return _ended(ending.result())
                if (summary := await run.summary()).is_over:
                    return _ended(await ending)
                need = _PAUSES.get(summary.paused_by or "")
                if summary.paused_by == "interrupt":
                    need = await _question(flowdrop, run)
                left = deadline - time.monotonic()
                if left <= 0 or (need and leaves_at_rest) or AppStatus.should_exit:
                    break
                delay = min(delay * 1.5, 1, left)
    finally:
        ending.cancel()
    return _unfinished(run.id, need)


async def _question(flowdrop: FlowDrop, run: Run) -> str | None:
    """What the run asks of a person. The interrupt's id is left out: it is for those who answer."""
    asked = await flowdrop.pending_interrupt(run.id)
    with suppress(NotFoundError):  # a sub-workflow may be about to start
        while asked and asked["targetPipelineId"]:
            asked = await flowdrop.pending_interrupt(asked["targetPipelineId"])
    if asked and asked["status"] == "pending" and KINDS[asked["type"]].answered_by == "person":
        return f"It waits for a person, who is asked in their inbox: {asked['message']!r}."
    return None


def _unfinished(run_id: str, need: str | None) -> Answer:
    note = (
        f"The run has not finished. {need or 'It is still at work.'} Do not start it again:"
        f" call {RESULT_TOOL} with the run_id {run_id} later."
    )
    status = "waiting" if need else "running"
    return Answer(note, {"run_id": run_id, "status": status, "note": note})


def _ended(result: RunResult) -> Answer:
    data: JsonObject = {"run_id": result.execution_id, "status": result.status}
    if result.status != "completed":
        data["error"] = f"The run {result.execution_id} {_cause(result)}"
        return Answer(data["error"], data, is_error=True)
    data |= {"outputs": result.outputs, "replies": result.replies}
    if result.replies and not result.outputs and all(isinstance(k, str) for k in result.replies):
        return Answer("\n\n".join(result.replies), data)
    return Answer(dumps(data).decode(), data)


def _cause(result: RunResult) -> str:
    if result.status == "cancelled":
        reason = result.metadata.get("reason")
        return f"was cancelled: {reason}" if reason else "was cancelled."
    if error := result.metadata.get("error"):
        place = f" at {error['node_id']}" if error.get("node_id") else ""
        return f"failed{place}: {error['message']}"
    return "was stopped, as it went past its max_iterations."

"""The commands that look at runs and prompts, and act on them."""

import getpass
from contextlib import suppress

from flowdrop_temporal.cli.attendance import OWN_QUEUE
from flowdrop_temporal.cli.connection import connected, ui_link
from flowdrop_temporal.cli.output import say, show, show_json, show_result, show_table
from flowdrop_temporal.cli.prompts import typed_answer
from flowdrop_temporal.client.records import RunStatus, RunSummary
from flowdrop_temporal.engine.state import SignalKind
from flowdrop_temporal.errors import NoWorkerError
from flowdrop_temporal.values import Json

_ACCEPTED: dict[SignalKind, str] = {
    "cancel": "ends when its jobs in flight have finished",
    "pause": "pauses when its jobs in flight have finished",
    "resume": "goes on",
}


async def runs(workflow: str | None, status: RunStatus | None, limit: int, as_json: bool) -> None:
    found: list[RunSummary] = []
    async with connected() as flowdrop:
        async for run in flowdrop.runs(workflow_id=workflow, status=status):
            found.append(run)
            if len(found) == limit:
                break
    if as_json:
        show_json(found)
    elif found:
        rows = (
            (r.id, r.workflow_id, r.status, r.paused_by, _time(r.started), _time(r.finished))
            for r in found
        )
        show_table(("ID", "WORKFLOW", "STATUS", "PAUSED BY", "STARTED (UTC)", "FINISHED"), rows)
    else:
        say("No runs.")


async def status(id: str, as_json: bool) -> None:
    async with connected() as flowdrop:
        run = flowdrop.run(id)
        summary, interrupt = await run.summary(), await flowdrop.pending_interrupt(id)
        result, jobs = None, {}
        with suppress(NoWorkerError):
            result = await run.result_so_far()
            jobs = {job.node_id: job async for job in run.jobs()}
        link = ui_link(flowdrop, id)
    if as_json:
        show_json({**vars(summary), "pending_interrupt": interrupt, "result": result})
        return
    show(f"{id} ({summary.workflow_id}) is {summary.status}. Started {_time(summary.started)} UTC.")
    if link:
        show(link)
    if interrupt:
        due = _time(interrupt["expiresAt"] or interrupt["scheduledAt"])
        until = f", until {due} UTC" if due else ""
        show(f"{interrupt['nodeId']} waits on the {interrupt['type']} {interrupt['id']}{until}.")
    if jobs:
        rows = ((job.node_id, job.status, job.error_message) for job in jobs.values())
        show_table(("NODE", "STATUS", "ERROR"), rows)
    if result is None:
        say(f"Jobs and results take a worker. {_how_to_get_one(summary)}")
    elif summary.is_over or summary.paused_by == "signal":
        show_result(result)


async def signal(action: SignalKind, id: str, reason: str | None, as_json: bool) -> None:
    async with connected() as flowdrop:
        run = flowdrop.run(id)
        receipt = await getattr(run, action)(reason, by=_user())
        if as_json:
            show_json(receipt)
        elif receipt.confirmed:
            show(f"Run {id} {_ACCEPTED[action]}.")
        else:
            advice = _how_to_get_one(await run.summary())
            show(f"The {action} is stored, and takes effect when a worker sees it. {advice}")


async def inbox(as_json: bool) -> None:
    async with connected() as flowdrop:
        prompts = await flowdrop.inbox()
    if as_json:
        show_json(prompts)
    elif prompts:
        rows = (
            (p["id"], p["pipelineId"], p["type"], _question(p), _time(p["expiresAt"]))
            for p in prompts
        )
        show_table(("ID", "RUN", "TYPE", "QUESTION", "EXPIRES (UTC)"), rows)
    else:
        say("No prompt is waiting.")


async def answer(id: str, text: str, as_json: bool) -> None:
    async with connected() as flowdrop:
        prompt = await flowdrop.interrupt(id)
        has_won = await flowdrop.answer(id, typed_answer(text, prompt), by=_user())
        if as_json:
            show_json({"id": id, "confirmed": has_won})
        elif has_won:
            show(f"Answered. Run {prompt['pipelineId']} goes on.")
        else:
            advice = _how_to_get_one(await flowdrop.run(prompt["pipelineId"]).summary())
            show(f"The answer is stored, and counts unless another came first. {advice}")


def _how_to_get_one(run: RunSummary) -> str:
    if run.task_queue.startswith(OWN_QUEUE):
        return f"Start one with: flowdrop-temporal run FILE --id {run.id}"
    return f"Start one on the task queue {run.task_queue} with: flowdrop-temporal worker"


def _question(prompt: dict[str, Json]) -> str:
    choices = ", ".join(str(option["value"]) for option in prompt["options"] or ())
    return f"{prompt['message']} ({choices})" if choices else str(prompt["message"])


def _time(iso: str | None) -> str | None:
    return iso and iso[:19].replace("T", " ")


def _user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None

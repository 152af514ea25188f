"""The commands that look at runs and prompts, and act on them."""

import re
import shlex
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import cast

from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.foreground import worker_command
from flowdrop_temporal.cli.limits import wait_in_words
from flowdrop_temporal.cli.output import one_line, say, show, show_json, show_result, show_table
from flowdrop_temporal.cli.prompts import typed_answer, user
from flowdrop_temporal.client.records import JobRecord, RunSummary, SignalRecord
from flowdrop_temporal.client.relatives import Relatives
from flowdrop_temporal.client.run import paused_in_temporal
from flowdrop_temporal.client.run_filter import RunFilter
from flowdrop_temporal.client.run_list import MAX_SEARCHED, RunList
from flowdrop_temporal.client.ui_links import ui_link
from flowdrop_temporal.core.errors import InputError, NoWorkerError
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.report import PublishedInterrupt
from flowdrop_temporal.expressions import ExpressionError, parse_date
from flowdrop_temporal.expressions.dates import is_relative
from flowdrop_temporal.graph.plan import MAP
from flowdrop_temporal.jobs.waits import KINDS
from flowdrop_temporal.protocol.names import OWN_QUEUE

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


async def runs(which: RunFilter, limit: int, as_json: bool) -> None:
    found: list[RunSummary] = []
    async with connected() as flowdrop:
        listed = RunList(flowdrop.index, which, MAX_SEARCHED if which.search else None)
        async for run in listed:
            found.append(run)
            if len(found) > limit:
                break
    if len(found) > limit:
        del found[limit:]
        say(f"These are the first {limit}. For more, raise --limit.", "dim")
    if listed.is_cut_short:
        advice = "Narrow it, as by --label or --started-before."
        say(f"The search was cut short after {MAX_SEARCHED:,} runs. {advice}", "yellow")
    if as_json:
        show_json(found)
    elif found:
        headings = ("ID", "WORKFLOW", "STATUS", "PAUSED BY", "STARTED (UTC)", "FINISHED")
        show_table((*headings, "VERSION", "LABELS"), map(_row, found))
    else:
        say("No runs.")


def _row(run: RunSummary) -> tuple[str | None, ...]:
    times = _time(run.started), _time(run.finished)
    return run.id, run.workflow_id, run.status, run.paused_by, *times, run.version, _labels(run)


def _labels(run: RunSummary) -> str:
    """As `--label` takes them."""
    return one_line(shlex.join(f"{name}={value}" for name, value in run.labels.items()))


async def status(id: str, as_json: bool) -> None:
    async with connected() as flowdrop:
        run = flowdrop.run(id)
        summary = await run.summary()
        interrupt = cast(PublishedInterrupt | None, await flowdrop.pending_interrupt(id))
        # This also reports a missing blob store, on which a replay would just fail.
        types = {node.id: node.executor for node in (await run.launch()).plan.nodes}
        result, jobs, waits = None, {}, []
        with suppress(NoWorkerError):
            result = await run.result_so_far()
            jobs = {job.node_id: job async for job in run.jobs(with_data=False)}
            if interrupt:
                waits = cast(list[PublishedInterrupt], await run.interrupts(pending=True))
        link, relatives = ui_link(flowdrop, id), await run.relatives()
        signal = await run.signal_in_force()
        in_line = summary.awaits_place and await wait_in_words(flowdrop, id)
    if as_json:
        more = {"pending_interrupt": interrupt, "signal": signal, "result": result}
        show_json(vars(summary) | vars(relatives) | more)
        return
    show(f"{id} ({summary.workflow_id}) is {summary.status}. Started {_time(summary.started)} UTC.")
    if summary.version:
        show(f"Version: {summary.version}")
    if summary.labels:
        show(f"Labels: {_labels(summary)}")
    if link:
        show(link)
    for line in _relatives_in_words(relatives):
        show(line)
    for wait in waits or filter(None, [interrupt]):
        is_map = types.get(wait["nodeId"]) == MAP
        show(_waiting_for_items(wait) if is_map else _waiting_for(wait, id))
    if in_line:
        show(in_line)
    if summary.paused_by == "temporal":
        show(paused_in_temporal(id))
    if signal:
        show(_signal_in_words(signal, summary))
    if jobs:
        holds: dict[str, str | None] = {w["nodeId"]: w["message"] for w in waits if _is_hold(w)}
        rows = (
            (node, "held", holds[node]) if node in holds else (node, *_standing(job))
            for node, job in jobs.items()
        )
        show_table(("NODE", "STATUS", "ERROR"), rows)
    if result is None:
        say(f"Jobs and results take a worker. {how_to_get_a_worker(summary)}")
    elif summary.is_over or summary.paused_by == "signal":
        show_result(result)


def _relatives_in_words(relatives: Relatives) -> list[str]:
    item = "" if relatives.item is None else f", for item {relatives.item} of its map"
    lines = {
        "Started by": relatives.parent and relatives.parent + item,
        "Compensation of": relatives.compensates,
        "Compensated by": relatives.compensation,
        "Rerun of": relatives.rerun_of,
        "Rerun as": ", ".join(relatives.reruns),
    }
    return [f"{name}: {ids}" for name, ids in lines.items() if ids]


def _signal_in_words(signal: SignalRecord, run: RunSummary) -> str:
    sender = f" Asked for by {signal.by}." if signal.by else ""
    if not signal.confirmed:
        return f"A {signal.action} is stored, and takes effect when a worker sees it.{sender}"
    if run.is_over or (signal.action == "pause" and run.paused_by == "signal"):
        return f"The {signal.action} has taken effect.{sender}"
    when = "It takes effect once what is in flight has ended."
    return f"A {signal.action} is pending. {when}{sender}"


def _standing(job: JobRecord) -> tuple[str, str | None]:
    """A job's status and its error, which for a job that backs off is that of its last try."""
    if next_try := job.metadata.get("next_try"):
        return f"retries at {_time(next_try)} UTC", job.metadata.get("last_error", {}).get(
            "message"
        )
    if job.metadata.get("kept"):
        return f"{job.status}, kept", job.error_message
    return job.status + " after a lost worker" * ("restarts" in job.metadata), job.error_message


def _is_hold(wait: PublishedInterrupt) -> bool:
    return KINDS[wait["type"]].answered_by == "retry"


def _waiting_for_items(wait: PublishedInterrupt) -> str:
    command = shlex.join(["flowdrop-temporal", "runs", "--parent", wait["targetPipelineId"] or ""])
    return f"{wait['nodeId']} waits on the runs of its items. List them with: {command}"


def _waiting_for(wait: PublishedInterrupt, run_id: str) -> str:
    if _is_hold(wait):
        again = shlex.join(["flowdrop-temporal", "retry", run_id])
        return f"{wait['nodeId']} is held. Run it again with: {again}"
    what = f"the {wait['type']} {wait['id']}"
    if wait["targetPipelineId"]:
        what = f"the run {wait['targetPipelineId']}"
    elif partner := KINDS[wait["type"]].partner_in_words(wait["context"]):
        what = partner
    due = _time(wait["expiresAt"] or wait["scheduledAt"])
    return f"{wait['nodeId']} waits on {what}{f', until {due} UTC' if due else ''}."


async def inbox(as_json: bool) -> None:
    async with connected() as flowdrop:
        prompts = cast(list[PublishedInterrupt], await flowdrop.inbox())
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


async def answer(
    id: str, text: str, comment: str | None, by: str | None, groups: list[str], as_json: bool
) -> None:
    async with connected() as flowdrop:
        prompt = cast(PublishedInterrupt, await flowdrop.interrupt(id))
        value = typed_answer(text, prompt)
        counts = await flowdrop.answer(
            id, value, by=by or user(), groups=groups, comment=comment, via="cli"
        )
        if as_json:
            show_json({"id": id, "confirmed": counts})
        elif counts and (await flowdrop.interrupt(id))["status"] == "pending":
            show(f"The vote counts. Run {prompt['pipelineId']} waits for more.")
        elif counts:
            run = await flowdrop.run(prompt["pipelineId"]).summary()
            show(f"Answered. Run {run.id} goes on{' after it is resumed' * run.is_suspended}.")
        else:
            advice = how_to_get_a_worker(await flowdrop.run(prompt["pipelineId"]).summary())
            show(f"The answer is stored, and counts unless another came first. {advice}")


async def extend(id: str, until: str, as_json: bool) -> None:
    async with connected() as flowdrop:
        current = (await flowdrop.interrupt(id))["expiresAt"] or datetime.now(UTC).isoformat()
        deadline = _deadline(until, datetime.fromisoformat(current))
        confirmed = await flowdrop.extend(id, deadline)
    if as_json:
        show_json({"id": id, "expiresAt": deadline.isoformat(), "confirmed": confirmed})
    else:
        when = "It now expires" if confirmed else "Once a worker sees this, it expires"
        show(f"{when} at {_time(deadline.isoformat())} UTC.")


def _deadline(text: str, current: datetime) -> datetime:
    if length := re.fullmatch(r"\+?(\d{1,6})([smhd])", text):
        return current + timedelta(seconds=int(length[1]) * _UNITS[length[2]])
    advice = "Give a time such as 2031-01-31T12:00Z, or a length such as 12h."
    if is_relative(text):
        raise InputError(f"{text!r} could count from now or from the deadline. {advice}")
    try:
        return parse_date(text, UTC)
    except ExpressionError as error:
        cause = str(error).partition(": use ")[0]  # drop advice that is meant for expressions
        raise InputError(f"{cause}. {advice}") from None


async def deliver(key: str, value: Json, as_json: bool) -> None:
    async with connected() as flowdrop:
        await flowdrop.deliver(key, value, by=user())
    if as_json:
        show_json({"key": key})
    say("Delivered. It is kept until a job waits for it, or FLOWDROP_EVENT_TTL has passed.")


def how_to_get_a_worker(run: RunSummary) -> str:
    if run.paused_by == "temporal":
        return paused_in_temporal(run.id)
    if run.task_queue.startswith(OWN_QUEUE):
        return f"Start one with: flowdrop-temporal run FILE --id {shlex.quote(run.id)}"
    return f"Start one with: {worker_command(run.task_queue)}"


def _question(prompt: PublishedInterrupt) -> str:
    choices = ", ".join(str(option["value"]) for option in prompt["options"] or ())
    return f"{prompt['message']} ({choices})" if choices else str(prompt["message"])


def _time(iso: str | None) -> str | None:
    return iso and iso[:19].replace("T", " ")

"""A run's answers to queries, each with its secrets masked and cut to fit in one message."""

import dataclasses
import zlib
from itertools import islice

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.report import RunResult
from flowdrop_temporal.engine.state import Interrupt, Job, JournalEntry, State
from flowdrop_temporal.jobs.memory import Memory
from flowdrop_temporal.jobs.outcomes import CallResult
from flowdrop_temporal.jobs.shared_lists import Cutter
from flowdrop_temporal.jobs.waits.rate_limit import RateLimitWait
from flowdrop_temporal.protocol.memory import Recall, Recalled
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.protocol.runs import JobData, JournalPage, JournalRequest, Memo, OpenWork
from flowdrop_temporal.workflows.common.run_lists import RunLists

PAGE_BYTES = 200_000  # too small to become a blob
PAGE_ENTRIES = 1000

FOR_OLDER_CLIENTS = "<a list that only a newer flowdrop-temporal can show>"
"""What stands in a job's record for a list that the answer holds once, beside the records."""


def fitted(result: RunResult, limit: int) -> RunResult:
    """Leave out the largest parts, and list them as `metadata.omitted`."""
    excess = len(dumps(result)) - limit
    if excess <= 0:
        return result
    results, metadata, omitted = dict(result.results), dict(result.metadata), []
    for size, key in sorted(((len(dumps(results[key])), key) for key in results), reverse=True):
        if excess + 1000 > 0:
            del results[key]
            omitted.append(f"results.{key}")
            excess -= size - len(dumps(omitted[-1]))
    if excess + 1000 > 0 and metadata.pop("tool_artifacts", None):
        omitted.append("metadata.tool_artifacts")
    metadata["omitted"] = omitted
    result = dataclasses.replace(result, results=results, metadata=metadata)
    if len(dumps(result)) <= limit:
        return result
    metadata = {key: value for key, value in metadata.items() if len(dumps(value)) < 10_000}
    metadata["omitted"] = ["outputs", "replies", "results"]
    return RunResult(result.execution_id, result.status, metadata=metadata)


def journal_page(
    engine: Engine, request: JournalRequest, limit: int, mask_key: str | None, lists: RunLists
) -> JournalPage:
    cutter = _cutter(lists, limit)
    entries: list[JournalEntry] = []
    room = PAGE_BYTES
    for entry in islice(engine.events(request.after), PAGE_ENTRIES):
        new, places = len(cutter.new), len(cutter.places)
        if request.only and entry.job:
            entry = dataclasses.replace(entry, job=trimmed(entry.job, request.only))
        if not request.records:
            text = _text(entry) if request.texts else None
            entry = JournalEntry(entry.seq, entry.type, entry.time, entry.data, text=text)
        elif entry.job and not lists.is_empty:
            entry = cutter.cut(entry, ("entries", len(entries)))
        size = len(dumps((entry, cutter.new[new:], cutter.places[places:])))
        if size > limit or (entries and size > room):
            del cutter.new[new:], cutter.places[places:]
            if not entries:
                job, interrupt = entry.job, entry.interrupt
                job, interrupt = job and _bare_job(job), interrupt and _bare(interrupt)
                entries.append(dataclasses.replace(entry, job=job, interrupt=interrupt))
            break
        if cutter.new and not entries:  # each page holds the conversation anew, so it may be larger
            room = min(limit, PAGE_BYTES + 3 * size)
        entries.append(entry)
        room -= size
    has_more = bool(entries) and entries[-1].seq < engine.state.seq
    page = JournalPage(entries, has_more, cutter.lists())
    return secret_markers.shown(page, mask_key)


def _text(entry: JournalEntry) -> str | None:
    """What a model has said in the job that this entry ends, if the job has completed."""
    port, outputs = entry.data.get("streams"), entry.job and entry.job.outputs
    text = outputs.get(port) if port and outputs else None
    return text if isinstance(text, str) else None


def trimmed(job: Job, only: JobData) -> Job:
    if job.id in only.whole:
        return job
    outputs = job.outputs if job.id in only.outputs else None
    return dataclasses.replace(_bare_job(job), outputs=outputs)


def open_work(engine: Engine, limit: int, mask_key: str | None, lists: RunLists) -> OpenWork:
    state = engine.state
    interrupts = [each for each in state.interrupts.values() if each.phase != "opening"]
    work = OpenWork(list(state.jobs.values()), interrupts)
    if not lists.is_empty:
        cutter = _cutter(lists, limit)
        work = dataclasses.replace(cutter.cut(work), lists=cutter.lists())
    if len(dumps(work)) > limit:
        work = OpenWork([_bare_job(job) for job in state.jobs.values()], interrupts)
    if len(dumps(work)) > limit:
        work = OpenWork(work.jobs, [_bare(interrupt) for interrupt in interrupts])
    return dataclasses.replace(secret_markers.shown(work, mask_key), signal=engine.last_signal)


def _cutter(lists: RunLists, limit: int) -> Cutter:
    cutter = lists.cutter(limit)
    cutter.stand_in = FOR_OLDER_CLIENTS
    return cutter


def memo(state: State, current: Memo) -> Memo:
    """The memo for this state.

    A completed or failed run leaves its memo as it is. That saves an event, and Temporal's own
    status tells the two apart.
    """
    if state.ending and state.finished is not None:
        is_cancelled = state.ending.outcome == "cancelled"
        return dataclasses.replace(current, status="cancelled") if is_cancelled else current
    waits = state.interrupts.values() if state.standing != "running" else ()
    waits_on = min(waits, key=lambda each: each.waiting.answered_by != "retry", default=None)
    waiting = waits_on and waits_on.waiting
    has_hold = any(each.waiting.answered_by == "retry" for each in state.interrupts.values())
    return dataclasses.replace(
        current,
        is_held=has_hold and not waits_on and Change.SETBACKS in state.changes,
        status=state.standing,
        signal=state.signal.action if state.signal else None,
        interrupt=waits_on and _bare(waits_on),
        place=state.place,
        rate_limit=waiting.without_data() if isinstance(waiting, RateLimitWait) else None,
    )


def _bare_job(job: Job) -> Job:
    awaited: dict[str, CallResult | None] = {k: None for k, v in job.calls.items() if v is None}
    return dataclasses.replace(
        job, inputs={}, outputs=None, reentry=None, answered=None, consent=None, calls=awaited
    )


def _bare(interrupt: Interrupt) -> Interrupt:
    """A copy of the interrupt with only its ids and times."""
    waiting = interrupt.waiting.bare()
    verdict = interrupt.verdict and dataclasses.replace(interrupt.verdict, value=None, decisions=[])
    return Interrupt(
        waiting, interrupt.job_id, interrupt.node, interrupt.created, "waiting", verdict
    )


def recalled(state: State, asked: Recall) -> RawValue:
    """A page of one key of the run's own memory, for one of its jobs. `Recall` has the form."""
    whole = pack(Recalled.of(state.memory or Memory(), asked.key, asked.at, asked.edit_id)).payload
    page = b"%d %s" % (zlib.crc32(whole.data), whole.data[asked.start : asked.stop])
    return RawValue(Payload(metadata={"encoding": b"binary/plain"}, data=page))

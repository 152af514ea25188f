"""Turns what workers publish of models' replies into `job.delta` events, for one reader."""

import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field

from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.converter import ActivitySerializationContext

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.executions import Execution
from flowdrop_temporal.client.records import Delta
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.engine.state import JournalEntry
from flowdrop_temporal.protocol.live_text import LiveText
from flowdrop_temporal.protocol.names import JOB_ACTIVITY

POLL_SECONDS = 0.1
"""How often a reader describes the run while a model's job is running."""


@dataclass
class _Reply:
    """One job's reply: what the reader has been given, and what the current attempt has said."""

    shown: str = ""
    attempt: str = ""
    said: str = ""


@dataclass
class Deltas:
    """Gives each part of a reply once, however often it is read or the model is asked again."""

    client: Client
    run_id: str
    _replies: dict[str, _Reply] = field(default_factory=dict)  # by the id of a job that is open
    _ended: set[str] = field(default_factory=set)  # since the run was last described

    def before(self, entry: JournalEntry) -> Iterator[Delta]:
        """Note an event. Before a job's end comes the end of its text, which no heartbeat has."""
        if "streams" not in entry.data:
            return
        reply = self._replies.setdefault(job_id := entry.data["job_id"], _Reply())
        if entry.text is not None and entry.text != reply.shown:
            yield self._delta(entry.data["node_id"], job_id, entry.text)
        if entry.type != "job.started":
            del self._replies[job_id]
            self._ended.add(job_id)

    def are_due(self, execution: Execution) -> bool:
        """Whether a model may be writing. A job that backs off has no activity."""
        return bool(self._replies and execution.description.raw_description.pending_activities)

    async def in_heartbeats(self, execution: Execution) -> AsyncIterator[Delta]:
        ended, self._ended = self._ended, set()
        async for live in _live_texts(self.client, execution):
            if live.job_id not in ended:
                for delta in self.of_live_text(live):
                    yield delta

    def of_live_text(self, live: LiveText) -> Iterator[Delta]:
        reply = self._replies.setdefault(live.job_id, _Reply())
        if reply.attempt != live.attempt:
            reply.attempt, reply.said = live.attempt, ""
        if live.offset > len(reply.said):
            return  # this reader has missed a part, and gets the rest when the job ends
        if not reply.said.startswith(live.text, live.offset):
            reply.said = reply.said[: live.offset] + live.text
        if not reply.shown.startswith(reply.said):  # else a retry is still catching up
            yield self._delta(live.node_id, live.job_id, reply.said)

    def _delta(self, node_id: str, job_id: str, text: str) -> Delta:
        reply = self._replies[job_id]
        offset = len(reply.shown) if text.startswith(reply.shown) else 0
        reply.shown = text
        data = {"node_id": node_id, "job_id": job_id, "text": text[offset:], "offset": offset}
        return Delta("job.delta", iso(time.time()), self.run_id, data)


async def _live_texts(client: Client, execution: Execution) -> AsyncIterator[LiveText]:
    description = execution.description
    for pending in description.raw_description.pending_activities:
        payloads = pending.heartbeat_details.payloads
        if not payloads or pending.activity_type.name != JOB_ACTIVITY:
            continue
        context = ActivitySerializationContext(
            namespace=client.namespace,
            workflow_id=description.id,
            workflow_type=description.workflow_type,
            activity_type=JOB_ACTIVITY,
            activity_id=pending.activity_id,
            activity_task_queue=pending.activity_options.task_queue.name or description.task_queue,
            is_local=False,
        )
        try:
            converter = client.data_converter.with_context(context)
            [raw] = await converter.decode(payloads, [RawValue])
            live = rpc.decoded(raw, LiveText)
        except Exception:  # a team's own node may put anything in its heartbeats
            continue
        yield live

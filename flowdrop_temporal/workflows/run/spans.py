"""The spans and counts that only the run's workflow can give: of its waits, and of its end."""

from temporalio import workflow

from flowdrop_temporal.engine.state import JournalEntry
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.telemetry import traces


def record_spans(entries: list[JournalEntry], run: RunInfo, graph: Topology) -> None:
    """Record the waits and the end that these events announce. A replay records nothing."""
    if workflow.unsafe.is_replaying():
        return
    for entry in entries:
        wait = entry.interrupt
        if wait and wait.verdict and entry.type == f"interrupt.{wait.verdict.status}":
            label = graph.nodes[wait.node].label
            traces.record_wait(run, label, wait.waiting, wait.created, wait.verdict)
        elif entry.type == "run.completed":
            traces.record_end(run, entry.data["status"])

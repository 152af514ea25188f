"""Silence as a branch: an expiry takes `timed_out` if that is wired, and else cancels the run."""

from dataclasses import replace

from flowdrop_temporal.graph.asking import TIMED_OUT
from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.jobs.tasks import Task
from flowdrop_temporal.jobs.waits import Wait


def can_exit(task: Task, branch: str) -> bool:
    """Whether the job has an edge to follow from this branch. A called job follows none."""
    return branch in task.node.exits and not task.call_path


def with_exit(waiting: Wait, task: Task) -> Wait:
    """The wait, set to run its job again when it expires if the job has `timed_out` to take."""
    if waiting.answered_by in ("person", "callback") and can_exit(task, TIMED_OUT):
        return replace(waiting, on_expiry="resume")
    return waiting


def timed_out(task: Task) -> Completed | None:
    """The outcome of a job whose wait or whose gate has expired. Its node does not run."""
    for over in filter(None, (task.answered, task.consent)):
        if over.verdict.status == "expired" and can_exit(task, TIMED_OUT):
            outputs = over.waiting.outputs_on_expiry(over.verdict)
            return Completed(outputs | {"active_branches": [TIMED_OUT]})
    return None

"""Decides which parts of an outcome are masked, and which parts of a task are restored.

The engine routes by ports, branches and the parts of the shared state without restoring anything.
Their names come from the workflow or from code, so they stay even if a secret is the same word.
"""

import dataclasses
from collections.abc import Collection

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.graph.plan import wired
from flowdrop_temporal.jobs.outcomes import Calling, Completed, Failed, Iterating
from flowdrop_temporal.jobs.tasks import Outcome, Task
from flowdrop_temporal.jobs.waits import Wait
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets

CONTROL_OUTPUTS = ("active_branches", "state_update")
_STATE_PARTS = ("messages", "data", "metadata", "iterationCount")


def restored(task: Task, secrets: Secrets) -> Task:
    """The task with the secrets in its inputs filled in again.

    An answer is restored only if it is a sub-workflow's report, as our own jobs wrote no other.
    """
    if (inputs := secrets.restore(task.inputs)) is not task.inputs:
        task = dataclasses.replace(task, inputs=inputs)
    if task.results:  # a model reads these, so their secrets stay masked
        results, notes = secret_markers.shown((task.results, task.notes), secrets.mask_key)
        task = dataclasses.replace(task, results=results, notes=notes)
    if (answered := task.answered) and answered.waiting.is_answered_with_markers:
        verdict = secrets.restore(answered.verdict)
        task = dataclasses.replace(task, answered=dataclasses.replace(answered, verdict=verdict))
    return task


def masked(outcome: Outcome, context: Context, declared_ports: Collection[str]) -> Outcome:
    """The outcome with a marker for each secret, as it is stored."""
    secrets = context.secrets
    match outcome:
        case Completed():
            outputs = _outputs(outcome.outputs, context, declared_ports)
            return dataclasses.replace(outcome, outputs=outputs)
        case Iterating():
            return Iterating(secrets.mask(outcome.items))
        case Calling():
            return outcome.with_inputs(secrets.mask)
        case Failed():
            return dataclasses.replace(
                outcome,
                message=secrets.mask(outcome.message),
                code=secret_markers.escaped(outcome.code, context.run.mask_key),
                details=secrets.mask(outcome.details),
            )
        case Wait():
            return outcome.masked(secrets, context.task.node)
    return outcome


def _outputs(outputs: PortValues, context: Context, declared_ports: Collection[str]) -> PortValues:
    task, secrets = context.task, context.secrets
    stored = _members(outputs, {*CONTROL_OUTPUTS, *declared_ports, *task.used_outputs}, secrets)

    # `http_request` outputs the `url` that its author set. It is masked as the author's, so that a
    # compensation gets the secret's current value even after a rotation.
    is_request = "url" in stored and task.node.executor.endswith(":http_request")
    has_own_url = is_request and "url" not in wired(task.node, task.inputs)
    if has_own_url and outputs["url"] == secrets.fill(task.node.settings.get("url")):
        stored["url"] = secrets.mask(outputs["url"], is_authors=True)

    taken, branches = outputs.get("active_branches"), set(map(_plain, task.node.branches))
    names = taken if isinstance(taken, list) else [taken]
    if all(isinstance(name, str) and _plain(name) in branches for name in names) and taken:
        stored["active_branches"] = taken
    if isinstance(update := outputs.get("state_update"), dict):
        stored["state_update"] = _members(update, _STATE_PARTS, secrets)
        if isinstance(count := update.get("iterationCount"), int):  # SG-14
            stored["state_update"]["iterationCount"] = count
    return stored


def _plain(branch: str) -> str:
    return branch.strip().lower()


def _members(values: dict[str, Json], kept: Collection[str], secrets: Secrets) -> dict[str, Json]:
    return {
        name if name in kept else secrets.mask(name): secrets.mask(value)
        for name, value in values.items()
    }

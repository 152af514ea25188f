"""A job that calls other nodes, as an agent calls its tools.

Each call is a job of its own, with the caller as its parent. So one node can have many jobs in
flight, and each has its own gate, waits and retries. A call follows no edge and leaves nothing on
its node's ports. Its result goes to the parent, which runs again once it has all of them.
"""

import hashlib
from collections.abc import Container, Mapping
from dataclasses import replace

from flowdrop_temporal.core.ids import JobId, NodeId
from flowdrop_temporal.core.values import PortValues, dumps
from flowdrop_temporal.engine.state import Job
from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.outcomes import Call, Calling, CallResult, Failed

MAX_CALLS = 1000
"""The most calls that a job makes together."""

MAX_DEPTH = 10
"""The most callers that a job has above it. This stops a node that calls itself without end."""


def fault_in(calling: Calling, node_ids: Container[NodeId]) -> Failed | None:
    """The failure of a job whose calls are malformed, if they are.

    That is a bug in the calling node, so no error edge handles the failure (ERR-3).
    """
    ids = [call.id for call in calling.calls]
    if not ids or len(set(ids)) < len(ids):
        return Failed("it needs one call or more, each with its own id", "exception", escaped=True)
    if unknown := [call.node for call in calling.calls if call.node not in node_ids]:
        return Failed(f"it calls {unknown[0]!r}, which is no node", "exception", escaped=True)
    return None


def over_limit(calling: Calling, caller: Job, jobs: Mapping[JobId, Job]) -> Failed | None:
    if len(calling.calls) > MAX_CALLS:
        return Failed(f"it makes more than {MAX_CALLS:,} calls at once", "limit_exceeded")
    depth = 1
    while caller.parent:
        caller, depth = jobs[caller.parent], depth + 1
    if depth > MAX_DEPTH:
        return Failed(f"its calls would be nested more than {MAX_DEPTH} deep", "limit_exceeded")
    return None


def begin(parent: Job, calling: Calling) -> None:
    """Note that the parent makes new calls."""
    parent.batches += 1
    parent.notes = calling.notes
    parent.answered = None  # an answer is used once


def with_fed(call: Call, node: PlanNode, fed: PortValues) -> Call:
    """The call with what edges have `fed` its node. That wins, also if it comes in a bundle.

    Those values are arguments too, so a call for another customer is no repeat of this one.
    """
    if not fed:
        return call
    is_bundled = "input" not in node.ports and isinstance(fed.get("input"), dict)
    bundle = fed["input"] if is_bundled else {}
    own = {port: value for port, value in call.inputs.items() if port not in bundle}
    key = call.key and hashlib.sha256(dumps([call.key, fed])).hexdigest()[: len(call.key)]
    return replace(call, inputs=own | fed, key=key)


def adopt(job: Job, parent: Job, call: Call) -> None:
    """Turn a new job into the job of one of the parent's calls."""
    job.parent, job.call_id, job.call_key = parent.id, call.id, call.key
    job.inputs, job.tool = call.inputs, call.tool
    job.rounds, job.repeat = parent.rounds, 0
    # A model may use a call's id again in its next batch, and the job's key must differ then.
    above = parent.call_path or f"{parent.repeat}:{parent.node!a}"
    job.call_path = f"{above}/{parent.batches}/{call.id!a}"


def result_of(job: Job) -> CallResult:
    assert job.call_id is not None
    return CallResult(job.call_id, job.outputs if job.status == "completed" else None, job.error)

"""Idempotency keys. Each is a UUID made from the one above it: launch, job, sub-workflow, job."""

import hashlib
import json
import uuid

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.jobs.tasks import Task

_LAUNCHES = "6f1d2c0e-5b7a-4c39-9e84-3a0c7d51f2b6"


def launch_key(*facts: Json) -> str:
    """The same for the same facts, in whatever order their objects have their members."""
    return key_under(_LAUNCHES, json.dumps(facts, sort_keys=True))


def job_key(run_key: str, task: Task) -> str:
    return key_under(run_key, task.call_path or f"{task.repeat}:{task.node.id!a}")


def key_under(key: str, name: str) -> str:
    return str(uuid.uuid5(uuid.UUID(key), name))


def stand_in_parent(run_key: str) -> str:
    """The `traceparent` of a run that no span started, so that its jobs still share one trace.

    Samplers go by the low bits of a trace's id, some of which are fixed in a UUID: hence the hash.
    The span's id repeats the end of the trace's, which is how `traces` knows a stand-in.
    """
    trace_id = hashlib.sha256(run_key.encode()).hexdigest()[:32]
    return f"00-{trace_id}-0000{trace_id[-12:]}-01"

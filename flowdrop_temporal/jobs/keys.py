"""Idempotency keys, which are UUIDs.

A job's key is made from its launch's key, and a sub-workflow's from that of the job that starts it.
"""

import hashlib
import json
import uuid

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.jobs.tasks import Task

_LAUNCHES = "6f1d2c0e-5b7a-4c39-9e84-3a0c7d51f2b6"


def launch_key(*facts: Json) -> str:
    """A key that is the same for the same facts, whatever the order of their objects' members."""
    return key_under(_LAUNCHES, json.dumps(facts, sort_keys=True))


def job_key(run_key: str, task: Task) -> str:
    return key_under(run_key, task.call_path or f"{task.repeat}:{task.node.id!a}")


def key_under(key: str, name: str) -> str:
    return str(uuid.uuid5(uuid.UUID(key), name))


def stand_in_parent(run_key: str) -> str:
    """The `traceparent` of a run that no span started, so that its jobs still share one trace.

    The key is hashed, as samplers go by the low bits of a trace's id and a UUID fixes some of them.
    The span's id repeats the end of the trace's, which is how `traces` knows a stand-in.
    """
    trace_id = hashlib.sha256(run_key.encode()).hexdigest()[:32]
    return f"00-{trace_id}-0000{trace_id[-12:]}-01"

"""Idempotency keys. Each is a UUID made from the one above it: launch, job, sub-workflow, job."""

import hashlib
import json
import uuid

from flowdrop_temporal.graph.jobs import Task
from flowdrop_temporal.values import Json

_LAUNCHES = "6f1d2c0e-5b7a-4c39-9e84-3a0c7d51f2b6"


def launch_key(*facts: Json) -> str:
    """The same for the same facts, in whatever order their objects have their members."""
    return key_under(_LAUNCHES, json.dumps(facts, sort_keys=True))


def job_key(run_key: str, task: Task) -> str:
    return key_under(run_key, f"{task.repeat}:{task.step.id!a}")


def key_under(key: str, name: str) -> str:
    return str(uuid.uuid5(uuid.UUID(key), name))


def event_digest(key: str) -> str:
    """Names the mailbox of an event's key, without showing the key."""
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()

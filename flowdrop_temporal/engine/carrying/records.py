"""What a run is told of its source's jobs, and the digests by which it compares them to its own."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.engine.state import Job
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import FOREACH, PlanNode, wired
from flowdrop_temporal.jobs.carrying import Keeping, Source
from flowdrop_temporal.jobs.children import ChildReport
from flowdrop_temporal.jobs.memory import Memory
from flowdrop_temporal.jobs.outcomes import Completed, Failed
from flowdrop_temporal.jobs.tasks import Answered

Kind: TypeAlias = Literal["effect", "answer", "repeatable", "unfinished"]

CANNOT_KEEP = "cannot_carry_on"
"""The code of a job that could neither keep its result nor safely run again."""

_HTTP_REQUEST = "flowdrop_node_processor:http_request"
_HOW_IT_IS_SENT = ("url", "headers", "timeout")


@dataclass
class Record:
    """One job of the source. The package's docstring has the kinds."""

    place: str
    node: NodeId
    kind: Kind
    inputs: str = ""  # their digest
    round: str = ""  # see `round_digest`
    outcome: Completed | Failed | None = None
    refusal: str | None = None  # why it can neither be kept nor run again
    is_node_changed: bool = False
    # If so, a job's inputs can differ only by a race, which stays decided as it was.
    is_same_plan: bool = False
    is_relied_on: bool = False  # an effect below it finished after it
    turn: int = 0  # how many jobs read the shared state before it did
    asks_again: bool = False  # its gate leads to a `from_node`
    tracked: ChildReport | None = None  # of the child that it started in the mode `job_async`

    # These let it run again.
    keys: dict[str, str] = field(default_factory=dict)  # the ones it had, by `request_digest`
    attempts: int = 0
    given: PortValues | None = None  # its inputs
    consent: Answered | None = None
    answered: Answered | None = None
    child: Source | None = None
    batches: int = 0  # how often it made calls
    listings: int = 0  # how many of those came before its first task, to list a server's tools


@dataclass(frozen=True)
class Page:
    """What a run gets when it asks for a place: its record if it has one, and the next ones."""

    records: list[Record] = field(default_factory=list)
    # These two answer a run's first request, which names no place.
    keeping: Keeping | None = None
    memory: Memory | None = None
    refusal: str | None = None  # why the source cannot be read


def place_of(job: Job) -> str:
    return job.call_path or f"{job.repeat}:{job.node!a}"


def first_place_of(node_id: NodeId) -> str:
    return f"0:{node_id!a}"


def digest(value: Json) -> str:
    text = json.dumps(value, sort_keys=True, default=vars)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def inputs_digest(node: PlanNode, inputs: PortValues) -> str:
    """The inputs of an agent's parts hold its whole conversation, and follow from its own."""
    return "" if node.part_of else digest(inputs)


def round_digest(topology: Topology, job: Job, item_of: Callable[[NodeId], Json]) -> str:
    """Stands for the job's round in each loop, and for the items that it works on."""
    if job.parent:
        return ""
    items = [
        item_of(loop.head)
        for loop in topology.drivers[job.node]
        if topology.nodes[loop.head].executor == FOREACH
        and topology.per_item[loop.head] & topology.bit[job.node]
    ]
    rounds = list(job.rounds.values())
    return digest([items, rounds]) if items or any(rounds) else ""


def request_digest(node: PlanNode, inputs: PortValues) -> str:
    """Stands for what a job asks of a remote. Another request needs another idempotency key.

    That is the method and the body. Of a node that has neither, it is all but how it is sent.
    """
    if node.pure or node.takes_tools or node.part_of:
        return ""
    values = node.settings | wired(node, inputs)
    if node.executor == _HTTP_REQUEST:
        return digest([values.get("method", "GET"), values.get("body") or None])
    return digest({name: v for name, v in values.items() if name not in _HOW_IT_IS_SENT})

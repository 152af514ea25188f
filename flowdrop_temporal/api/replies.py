"""The shapes of replies, for the OpenAPI document. The tests check every reply against them.

A class's name and docstring are published in that document.
"""

from typing import Annotated, Generic, Literal, NotRequired, TypeAlias, TypeVar

from pydantic import Field
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from flowdrop_temporal.client.records import Event, JobRecord, PausedBy, RunStatus
from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.report import PublishedInterrupt, RunResult
from flowdrop_temporal.engine.state import JobStatus, SignalKind
from flowdrop_temporal.jobs.waits import KINDS
from flowdrop_temporal.settings import Role

T = TypeVar("T")
Object: TypeAlias = dict[str, Json]
PublishedInterface: TypeAlias = dict[Literal["inputs", "outputs"], list[Object]]
Level: TypeAlias = Literal["debug", "info", "warning", "error"]


class Success(TypedDict, Generic[T]):
    success: Literal[True]
    data: T
    message: NotRequired[str]
    truncated: NotRequired[bool]


class Pagination(TypedDict):
    total: int
    limit: int
    offset: int
    has_more: bool


class Rows(TypedDict, Generic[T]):
    success: Literal[True]
    data: list[T]
    pagination: NotRequired[Pagination]
    truncated: NotRequired[bool]


class Refusal(TypedDict):
    success: Literal[False]
    error: str
    error_code: str
    details: NotRequired[list[Problem]]


# The server.


class Health(TypedDict):
    status: Literal["healthy"]
    service: str
    timestamp: str


class HealthReply(Success[Health], Health):
    """The editor reads no envelope here, so the members are there twice."""


class Caller(TypedDict):
    name: str | None
    roles: list[Role]
    identity: NotRequired[str]  # if it is not the name, which two people may share
    workflows: NotRequired[list[str]]  # the patterns of those to which the caller is limited


class Version(TypedDict):
    version: str
    api_version: str


class Configuration(TypedDict):
    version: str
    features: dict[str, bool]
    limits: dict[str, int]


# Workflows and the catalogue.


class Named(TypedDict):
    id: str


class StoredWorkflow(Named):
    name: str
    description: str
    nodes: list[Json]
    edges: list[Json]
    metadata: Object
    created: int
    changed: int
    uid: Json
    interface: NotRequired[PublishedInterface]
    config: NotRequired[Json]


class Validation(TypedDict):
    valid: bool
    storable: bool
    errors: list[str]
    warnings: list[str]
    details: list[Problem]


class WorkflowSchema(TypedDict):
    schema_version: str
    parameter_schema: Object | None
    output_schema: Object | None


class BareError(TypedDict):
    error: str


class Port(Named):
    name: str
    type: Literal["input", "output"]
    dataType: str
    required: bool
    description: str
    exposedByDefault: bool
    defaultValue: NotRequired[Json]
    displayOrder: NotRequired[float]


class NodeMetadata(Named):
    node_type_id: str
    name: str
    type: str
    supportedTypes: list[str]
    description: str
    category: str
    version: str
    icon: str
    color: str
    tags: list[str]
    inputs: list[Port]
    outputs: list[Port]
    configSchema: Object
    uiSchema: Object | None
    config: Object


class Category(TypedDict):
    name: str
    label: str
    icon: str
    color: str
    description: str


class PortConfiguration(TypedDict):
    version: str
    defaultDataType: str
    dataTypes: list[Object]
    compatibilityRules: list[dict[Literal["from", "to"], str]]


# Runs.


class Launched(TypedDict):
    execution_id: str
    pipeline_id: str
    status: Literal["queued"]


Execution: TypeAlias = Success[Launched | RunResult]


class RunRow(Named):
    workflow_id: str
    status: RunStatus
    paused_by: PausedBy | None
    pending_signal: SignalKind | None
    is_held: bool
    awaits_place: bool
    created: str | None
    updated: str | None
    finished: str | None
    version: str | None
    labels: dict[str, str]


class InterruptReply(PublishedInterrupt):
    type: Annotated[str, Field(json_schema_extra={"enum": list(KINDS)})]


# Clients that are generated from the OpenAPI document know this schema as `Interrupt`.
InterruptReply.__name__ = InterruptReply.__qualname__ = "Interrupt"


class Receipt(Named):
    status: Literal["resolved", "pending"]
    confirmed: bool


class Delivered(TypedDict):
    key: str


class _Lifecycle(Named):
    status: RunStatus
    createdAt: str | None
    lastExecuted: str | None
    version: str | None
    labels: dict[str, str]


class PipelineStatus(_Lifecycle):
    pendingInterrupt: InterruptReply | None
    pausedReason: None


class NodeStatus(TypedDict):
    status: JobStatus
    executions: int
    status_counts: dict[str, int]
    last_executed: str | None
    execution_time: int | None
    execution_time_us: int | None
    error: str | None


class Pipeline(_Lifecycle):
    name: str
    description: str
    executionCount: int
    timestamp: str | None
    node_statuses: dict[str, NodeStatus]
    jobs: list[JobRecord]
    job_status_summary: dict[str, int]
    execution_data: Object


class LastJob(TypedDict):
    id: NotRequired[str]
    node_id: str
    status: JobStatus
    execution_count: int
    execution_time: int | None
    started: str | None
    error_message: str | None


class PipelineReply(Success[Pipeline]):
    """The editor reads no envelope here, so each node's last job is beside it."""

    jobs: list[LastJob]


class JobRow(Named):
    """A job without its data. `rounds` has its round in each of `loops`, counted from 1."""

    node_id: str
    label: str
    status: JobStatus
    started: str | None
    completed: str | None
    parent_id: str | None
    call_id: str | None
    tool: str | None
    usage: Object | None
    awaits_calls: bool
    kept: bool
    loops: list[str]
    rounds: list[int]
    retry_count: int
    next_try: str | None
    restarts: list[Object]
    error: str | None


class NodeRow(TypedDict):
    executions: int
    last_job: JobRow


class Timeline(TypedDict):
    rows: list[JobRow]
    offset: int
    total: int
    job_count: int
    nodes: dict[str, NodeRow]
    chosen: JobRow | None


class ToolUse(Named):
    """`result` is what the model is told. A call that was refused or is a repeat has no job."""

    name: str
    arguments: Json
    result: str | None
    job: JobRow | None


class ModelCall(TypedDict):
    """`messages` are those that are new to the model, but for the results of its tools."""

    job: JobRow
    messages: list[Object]
    text: str
    error: str | None
    tools: list[ToolUse]


class Conversation(Named):
    """`caller` is the job whose tool this agent is. `calls` has no earlier turn of a session."""

    node_id: str
    caller: JobRow | None
    has_earlier_turns: bool
    calls: list[ModelCall]
    offset: int
    total: int


class Jobs(Rows[JobRecord]):
    status_summary: dict[str, int]


class Events(Rows[Event]):
    has_more: bool


class LogEntry(TypedDict):
    timestamp: str | None
    level: Level
    message: str
    node_id: NotRequired[str]
    context: Object


class Graph(TypedDict):
    name: str
    workflow_id: str
    version: str
    latest_version: str | None  # of today's file, if that can run
    nodes: list[Object]
    edges: list[Object]
    loops: list[Object]
    owners: dict[str, str]
    links: dict[Literal["temporal", "trace"], str | None]
    parent: str | None
    rerun_of: str | None

"""The arguments and results of the activities that start runs and run jobs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from temporalio.exceptions import ApplicationError

from flowdrop_temporal.core.errors import FlowDropError, InputError
from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.core.values import LaunchInputs, NotJsonError, check
from flowdrop_temporal.engine.state import (
    State,
)
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.tasks import Outcome, RunInfo, Task


@dataclass(frozen=True)
class LaunchRequest:
    workflow_id: str
    run_id: RunId
    inputs: LaunchInputs = field(default_factory=dict)
    message: str | None = None


@dataclass(frozen=True)
class JobRequest:
    run: RunInfo
    task: Task
    ask_above: int | None = field(default=None, metadata=ADDED)  # a larger reply asks for room


@dataclass(frozen=True)
class JobReply:
    outcome: Outcome
    is_orphan: bool = field(default=False, metadata=ADDED)  # so the job did not start


@dataclass(frozen=True)
class BurstRequest:
    """Run `task` and, given a plan and a state, the pure tasks after it, for about `seconds`."""

    run: RunInfo
    task: Task
    seconds: float = 0
    plan: Plan | None = None
    state: State | None = None


@dataclass(frozen=True)
class BurstReply:
    outcomes: list[Outcome]


def checked_inputs(inputs: object, message: object) -> LaunchInputs:
    """The inputs of a launch, if they and its message are JSON. Raises `InputError`."""
    if not isinstance(inputs, Mapping):
        raise InputError("The inputs must be a map by name.")
    if not isinstance(message, str | None):
        raise InputError("The message must be text.")
    try:
        check(given := dict(inputs))
    except NotJsonError as error:
        raise InputError(f"The inputs are not JSON: {error}.") from None
    return given


def as_failure(error: FlowDropError) -> ApplicationError:
    return ApplicationError(str(error), type=error.code, non_retryable=True)

"""The arguments and results of the activities that start runs and run jobs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from temporalio.exceptions import ApplicationError

from flowdrop_temporal.core.errors import FlowDropError, InputError
from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.core.values import LaunchInputs, NotJsonError, check
from flowdrop_temporal.engine.state import State
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.shared_lists import Lists
from flowdrop_temporal.jobs.tasks import Outcome, RunInfo, Task


@dataclass(frozen=True)
class LaunchRequest:
    """Asks a worker for the launch of one of its workflows, on behalf of `run_child`."""

    workflow_id: str
    run_id: RunId
    inputs: LaunchInputs = field(default_factory=dict)
    message: str | None = None
    by: str | None = field(default=None, metadata=ADDED)
    labels: dict[str, str] = field(default_factory=dict, metadata=ADDED)


@dataclass(frozen=True)
class JobRequest:
    """The argument of the activity that runs one task."""

    run: RunInfo
    task: Task
    # The activity asks the run for room before it returns a reply of more bytes than this.
    ask_above: int | None = field(default=None, metadata=ADDED)
    lists: Lists | None = field(default=None, metadata=ADDED)


@dataclass(frozen=True)
class JobReply:
    """The result of the activity that runs one task."""

    outcome: Outcome
    # A run above this one was terminated, so the job did not start.
    is_orphan: bool = field(default=False, metadata=ADDED)
    lists: Lists | None = field(default=None, metadata=ADDED)


@dataclass(frozen=True)
class BurstRequest:
    """Run `task` and, given a plan and a state, the pure tasks after it, for about `seconds`."""

    run: RunInfo
    task: Task
    seconds: float = 0
    plan: Plan | None = None
    state: State | None = None
    lists: Lists | None = field(default=None, metadata=ADDED)
    takes_over: bool = field(default=False, metadata=ADDED)  # the run can use `BurstReply.reached`


@dataclass(frozen=True)
class BurstReply:
    """The outcome of each task that a burst ran, in order."""

    outcomes: list[Outcome]
    lists: Lists | None = field(default=None, metadata=ADDED)
    reached: State | None = field(default=None, metadata=ADDED)  # see `Ran.reached`


def checked_inputs(inputs: object, message: object) -> LaunchInputs:
    """Return the inputs of a launch, or raise `InputError` if they or the message are malformed."""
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

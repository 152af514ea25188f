"""What every kind of wait has, and what it may ask of its run.

`open` and `watch` run inside the run's workflow, so they must be deterministic, and a change to
what they do needs a `Change`. They reach Temporal only through `OpenWait`.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Annotated, ClassVar, Literal, Protocol, Self, TypeAlias, TypedDict

from pydantic import GetPydanticSchema
from pydantic_core.core_schema import any_schema

from flowdrop_temporal.core.ids import InterruptId, RunId
from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.children import Child, ChildReport
from flowdrop_temporal.jobs.outcomes import Completed, Failed
from flowdrop_temporal.jobs.verdicts import InterruptStatus, Verdict

KINDS: dict[str, type["Wait"]] = {}
"""Each kind by its `type`, which is the name that histories and the API give it."""

UNCHANGED = GetPydanticSchema(lambda *_: any_schema())
"""Marks a stored `TypedDict` that is read without validation.

Validation would turn 60 into 60.0, and a replay must write the same bytes again.
"""

UNASSIGNED = InterruptId("")
"""The id of a wait that has not been given one yet."""

ChildAction: TypeAlias = Literal["cancel", "pause", "resume", "retry"]


class _TeamCall(TypedDict, total=False):
    name: str
    task_queue: str | None
    args: list[Json]
    timeout: float  # seconds for one attempt
    total_timeout: float  # seconds for all attempts of an activity
    max_attempts: int
    retry_interval: float
    id: str  # the workflow id, if a workflow is called


TeamCall: TypeAlias = Annotated[_TeamCall, UNCHANGED]
"""A call of one of the team's own Temporal activities or workflows."""


@dataclass(frozen=True)
class Shown:
    """The part of an interrupt's published form that depends on its kind (INT-22)."""

    message: str | None = None
    schema: Json = None  # the JSON Schema of an acceptable answer
    options: Json = None
    default: Json = None
    context: Json = None
    until: float | None = None
    child_run_id: RunId | None = None


class Masker(Protocol):
    """Takes a job's secrets out of a value."""

    def scrub(self, value: Json) -> Json:
        """Replace each secret with `<secret>` for good. This is for values that people see."""

    def mask(self, value: Json) -> Json:
        """Replace each secret with a marker, from which a later job gets the secret back."""


class TeamActivities(Protocol):
    """The part of the host that calls the team's own Temporal activities."""

    async def call_team_activity(self, call: TeamCall, label: str) -> Completed | Failed: ...


class OpenWait(Protocol):
    """One interrupt of a run, as the code of its kind sees it."""

    @property
    def verdict(self) -> Verdict | None: ...
    @property
    def expires_at(self) -> float | None: ...
    @property
    def is_run_ending(self) -> bool: ...
    @property
    def is_run_paused(self) -> bool: ...
    def now(self) -> float: ...

    def announce(self) -> None:
        """Tell the engine that the interrupt exists, and can be answered."""

    def begin_waiting(self, failure: Failed | None = None) -> None:
        """Tell the engine that the job now only waits, or that its call has failed."""

    def decide(self, status: InterruptStatus, value: Json = None) -> None:
        """Give a verdict. The engine keeps the first one, so this cannot overrule an answer."""

    async def until(
        self, condition: Callable[[], bool] | None = None, *, deadline: float | None = None
    ) -> None:
        """Wait for a verdict, the deadline, or `condition`: by default, that the run is ending."""

    async def wait_in_line(self, *, deadline: float | None) -> None:
        """For a rate limit: like `until`, and the limit gives the verdict once it has room."""

    # For a kind that has a `workflow_type`.

    async def create_interrupt(self) -> None:
        """Start the interrupt's own workflow, and return once it exists."""

    async def ask_to_expire(self, deadline: float) -> bool:
        """Tell the interrupt's workflow that the deadline has come. Return False if it is gone."""

    async def ask_to_cancel(self) -> bool:
        """Tell the interrupt's workflow to close. Return False if it is gone."""

    async def call_out(self) -> Failed | None:
        """Run the job's node again, so that the node can send the interrupt's id to a remote."""

    # For a sub-workflow.

    @property
    def passed_on(self) -> ChildAction:
        """The last signal that the child was sent."""

    @property
    def tracked(self) -> dict[RunId, ChildReport | None]:
        """The run's children of `job_async`, each with its report once it has ended."""

    def track(self, run_id: RunId) -> None:
        """Keep this child's report for a later job to collect."""

    def reported(self, report: ChildReport) -> None:
        """Tell the engine that a sub-workflow has ended."""

    async def start_child(self, child: Child) -> ChildReport:
        """Start the child, and report that it is running or why it could not start."""

    async def pass_on(self, action: ChildAction, run_id: RunId) -> bool:
        """Signal the child. Return False if the child is gone."""

    async def stop_with_run(self, run_id: RunId) -> None:
        """Cancel this tracked child if the run is cancelled or fails, and wait for its end."""


@dataclass(frozen=True, kw_only=True)
class Wait:
    """The outcome of a task whose job has to wait. The node runs again with the verdict."""

    type: str
    id: InterruptId = UNASSIGNED  # the interrupt's id, which `WaitFor` fills in
    expires_in: float | None = None
    on_expiry: Literal["cancel", "resume"] = "cancel"  # INT-18, unless the node handles an expiry
    traceparent: str | None = None
    kind: Literal["waiting"] = "waiting"  # tells a wait from the other outcomes

    answered_by: ClassVar[Literal["person", "callback", "event", "retry"] | None] = None
    gives_job: ClassVar[Literal["answer", "consent", "nothing"]] = "answer"
    workflow_type: ClassVar[str | None] = None  # the Temporal workflow type that takes the answers
    starts_asleep: ClassVar[bool] = False  # that workflow does: see `client.sleeping_interrupts`
    has_child: ClassVar[bool] = False  # the wait has a child to stop if the run is terminated
    # Our own jobs wrote the verdict's value, so the markers of secrets in it are genuine.
    is_answered_with_markers: ClassVar[bool] = False
    is_added: ClassVar[bool] = False  # the first release cannot parse this kind's `type`

    def __init_subclass__(cls) -> None:
        if "type" in vars(cls):
            KINDS[vars(cls)["type"]] = cls

    # What the wait does.

    @property
    def taken_by(self) -> str | None:
        """The Temporal workflow type that takes the answers to this very wait."""
        return self.workflow_type

    async def within_job(self, host: TeamActivities, label: str) -> "Wait | Completed | Failed":
        """A kind that needs no interrupt does its work here, and returns the job's outcome."""
        return self

    async def open(self, wait: OpenWait) -> None:
        """Open the interrupt. The job is still in flight, so no signal cuts this off (INT-5)."""
        wait.announce()
        wait.begin_waiting()

    async def watch(self, wait: OpenWait) -> None:
        """Wait until the interrupt has a verdict. A continue-as-new calls this again."""
        await wait.until(deadline=wait.expires_at)
        wait.decide("cancelled" if wait.is_run_ending else "expired")

    def lost(self, wait: OpenWait) -> None:
        """Called when the workflow that owes the verdict has ended.

        If that workflow gave no verdict, someone terminated it.
        """
        wait.decide("cancelled")

    def awaits(self, run_id: RunId) -> bool:
        """Whether the report of this sub-workflow is the verdict."""
        return False

    def outputs_on_expiry(self, verdict: Verdict) -> PortValues:
        """The outputs of a job that takes `timed_out`, besides that branch."""
        return {}

    # How the wait is stored and shown.

    def content(self) -> dict[str, Json]:
        """The fields that this kind has beyond those of every wait."""
        return {name: value for name, value in vars(self).items() if name not in _COMMON}

    def shown(self) -> Shown:
        """A field that `Shown` has goes by its name, and any other joins the `context`."""
        shown = Shown(**{name: v for name, v in self.content().items() if name in _SHOWN})
        own = self._own_fields()
        return replace(shown, context=(shown.context or {}) | own) if own else shown

    def announced(self) -> dict[str, Json]:
        """The data that this kind adds to the event `interrupt.created`."""
        return {"interrupt_type": self.type}

    def bare(self) -> "Wait":
        """A copy with only the wait's ids and times, since a memo must hold no data."""
        return type(self)(type=self.type, id=self.id, expires_in=self.expires_in)

    def masked(self, secrets: Masker, node: PlanNode) -> Self | Failed:
        """The wait as it may be stored, or the failure of a job whose secret cannot be hidden."""
        return replace(self, **{name: secrets.scrub(v) for name, v in self.content().items()})

    def made_by_node(self) -> list[Json]:
        """The values in this wait that the node may have computed from a secret."""
        shown, own = self.shown(), self._own_fields()
        return [shown.message, shown.schema, shown.options, shown.default, *own.values()]

    def _own_fields(self) -> dict[str, Json]:
        return {name: value for name, value in self.content().items() if name not in _SHOWN}

    @classmethod
    def partner_in_words(cls, context: Json) -> str | None:
        """What the job waits on, if the kind's name and the interrupt's id do not say it."""
        return None

    @classmethod
    def remark(cls, schema: Json, context: Json) -> tuple[str, Json] | None:
        """What a terminal prints below the question: a few words, and a value."""
        return None


_COMMON = frozenset(each.name for each in fields(Wait))
_SHOWN = frozenset(each.name for each in fields(Shown))

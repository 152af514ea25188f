"""Nodes that start other workflows. Each child is a run of its own, from the parent's plan."""

import re
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import InputError, NodeError
from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.core.values import Json, LaunchInputs, PortValues
from flowdrop_temporal.expressions import to_text
from flowdrop_temporal.graph.input_checks import check_inputs
from flowdrop_temporal.graph.plan import SUB_WORKFLOW
from flowdrop_temporal.jobs.children import CANCELLED_BELOW, Child, ChildReport, MapItems
from flowdrop_temporal.jobs.keys import job_key
from flowdrop_temporal.jobs.tasks import Answered
from flowdrop_temporal.jobs.waits.sub_workflow import SubWorkflowWait
from flowdrop_temporal.nodes.builtin.loose_values import as_data
from flowdrop_temporal.nodes.builtin.ports import Setting, pure, setting
from flowdrop_temporal.nodes.context import Context, WaitFor
from flowdrop_temporal.nodes.decorator import node

MAX_MAP_ITEMS = 100_000

Mode = Literal["job", "job_async", "job_fire_forget"]
Timeout = Setting[Annotated[float, Field(gt=0, le=MAX_WAIT)]]

_MODULE = "flowdrop_workflow_executor"
_MODES: dict[Mode, Any] = {"job": "await", "job_async": "track", "job_fire_forget": "forget"}
_SUCCESSES = ("completed", "running")


@node(executor=SUB_WORKFLOW, category="workflows", pure=True)
def sub_workflow(
    context: Context, mode: Annotated[Mode, setting("executionMode")] = "job"
) -> PortValues:
    """Runs a workflow, whose inputs and outputs are this node's ports."""
    if not context.answered:
        child = Child(_MODES[mode], _run_id(context), *_launch(context, context.dynamic))
        raise WaitFor(SubWorkflowWait(child=child))
    report = _report(context.answered)
    _require_success(report)
    return {"replies": report.replies, **report.outputs}


class ChildRunOutputs(TypedDict):
    """The outputs that say how a child run ended."""

    success: bool
    status: str
    outputs: dict[str, Json]
    error_message: str | None


class ExecutorOutputs(ChildRunOutputs):
    replies: list[Json]
    session_id: str
    job_id: str
    execution_time_ms: int


@node(**pure("workflow_executor", "workflows", _MODULE), child_parameter="workflow_id")
def workflow_executor(
    context: Context,
    workflow_id: Setting[str],
    input_data: Json = {},
    execution_mode: Setting[Mode] = "job",
    timeout: Timeout = 300,
    poll_interval_ms: Setting[float] = 2000,
) -> ExecutorOutputs:
    """Starts a workflow. Mode `job` waits for it, and cancels it after `timeout` seconds."""
    if not (answered := context.answered):
        child = Child(_MODES[execution_mode], _run_id(context), *_launch(context, input_data))
        expires_in = timeout if child.mode == "await" else None
        raise WaitFor(SubWorkflowWait(child=child, expires_in=expires_in, on_expiry="resume"))
    report = _report(answered)
    return ExecutorOutputs(
        **_outcome(context, report),
        replies=report.replies,
        session_id=report.run_id,
        job_id=report.run_id,
        execution_time_ms=_milliseconds(answered),
    )


class RetrieverOutputs(ChildRunOutputs):
    wait_time_ms: int


@node(**pure("workflow_results_retriever", "workflows", _MODULE))
def workflow_results_retriever(
    context: Context,
    session_id: str,
    wait_for_completion: Setting[bool] = True,
    timeout: Timeout = 300,
    poll_interval_ms: Setting[float] = 2000,
) -> RetrieverOutputs:
    """Collects the result of a workflow that this run started in the mode `job_async`."""
    if not (answered := context.answered):
        expires_in = timeout if wait_for_completion else None
        child = Child("collect", RunId(session_id))
        raise WaitFor(SubWorkflowWait(child=child, expires_in=expires_in, on_expiry="resume"))
    if (report := _report(answered)).status == "unknown":
        message = f"this run did not start {session_id!r} in the mode job_async"
        raise NodeError(message, code="validation")
    return RetrieverOutputs(**_outcome(context, report), wait_time_ms=_milliseconds(answered))


class MapOutputs(TypedDict):
    results: list[Json]
    errors: list[dict[str, Json]]


@node(**pure("map", "workflows", "flowdrop_temporal"), child_parameter="workflow_id")
def map_items(
    context: Context,
    workflow_id: Setting[str],
    items: Json,
    concurrency: Setting[Annotated[int, Field(ge=1, le=500)]] = 10,
    per_second: Setting[Annotated[float, Field(ge=0, le=1e6)]] = 0,
    tolerated_failures: Setting[Annotated[int, Field(ge=0)]] = 0,
) -> MapOutputs:
    """Runs a workflow for each item, some at a time, and gives their outputs in order."""
    if not context.answered:
        if len(listed := as_data("items", items, list)) > MAX_MAP_ITEMS:
            raise NodeError(f"there are more than {MAX_MAP_ITEMS:,} items", code="limit_exceeded")
        launches = [_launch(context, item, f"item {at}: ") for at, item in enumerate(listed)]
        rate = max(per_second, 1 / MAX_WAIT) if per_second else 0
        fan = MapItems(launches, concurrency, rate, tolerated_failures)
        raise WaitFor(SubWorkflowWait(child=Child("await", _run_id(context), fan=fan)))
    if (report := _report(context.answered)).status != "completed":
        errors = report.outputs.get("errors", [])[:100]
        message = (report.error or "it was cancelled") + _which(errors)
        raise NodeError(message, code="map_failed", details={"errors": errors})
    return MapOutputs(results=report.outputs["results"], errors=report.outputs["errors"])


def _which(errors: list[dict[str, Json]]) -> str:
    """Names the first few of a map's failed items, and their runs."""
    named = [f"item {each['index']} is the run {each['run_id']}" for each in errors[:3]]
    return f" ({'; '.join(named)})" if named else ""


def _launch(context: Context, given: Json, place: str = "") -> tuple[LaunchInputs, str | None]:
    """The child's inputs and message. A value that is no object goes to its only input, if it has
    one. A child that declares none gets whatever is given, for its `trigger` node to read.
    """
    contract = context.task.node.child
    assert contract
    names = [each.name for each in contract.inputs]
    if given in (None, "") or (given == [] and len(names) != 1):
        given = {}
    if not isinstance(given, dict) or (
        len(names) == 1 and given and not given.keys() & {*names, "message"}
    ):
        given = {
            names[0] if len(names) == 1 else "message" if contract.chat_nodes else "data": given
        }
    inputs, message = dict(given), None
    if "message" in inputs and "message" not in names:
        message = to_text(inputs.pop("message"))
    try:
        if names:
            check_inputs(contract, inputs)
    except InputError as error:
        raise NodeError(f"{place}{error}", code="validation") from None
    return inputs, message


def _run_id(context: Context) -> RunId:
    """The child's run id. It is the same if this task runs twice, and new for each retry."""
    contract = context.task.node.child
    assert contract
    stem = re.sub(r"[^\w.-]", "-", contract.workflow_id[:100])
    key = job_key(context.run.key, context.task)  # a repeat of the launch has children of its own
    return RunId(f"{stem}-{key.replace('-', '')[:20]}-{context.attempt}")


def _report(answered: Answered) -> ChildReport:
    assert isinstance(answered.waiting, SubWorkflowWait)
    if answered.verdict.status == "expired":
        error = f"it did not end within {answered.waiting.expires_in:g} s"
        return ChildReport(answered.waiting.child.run_id, "timeout", error=error)
    return ChildReport(**answered.verdict.value)


def _require_success(report: ChildReport) -> None:
    if report.status in _SUCCESSES:
        return
    code, ending = "sub_workflow_failed", f"failed: {report.error}"
    if report.status == "cancelled":
        code, ending = "sub_workflow_cancelled", "was cancelled"
    elif report.status == "timeout":
        code = "timeout"
    elif CANCELLED_BELOW in report.outputs:
        code = "sub_workflow_cancelled"
    raise NodeError(
        f"the run {report.run_id} {ending}", code=code, details={"run_id": report.run_id}
    )


def _outcome(context: Context, report: ChildReport) -> ChildRunOutputs:
    if context.task.node.is_outcome_unread:
        _require_success(report)
    success = report.status in _SUCCESSES
    outputs = {name: value for name, value in report.outputs.items() if name != CANCELLED_BELOW}
    return ChildRunOutputs(
        success=success, status=report.status, outputs=outputs, error_message=report.error
    )


def _milliseconds(answered: Answered) -> int:
    return round((answered.verdict.at - answered.since) * 1000)

"""Makes the argument of a run's workflow, for a client or for a team's own workflow."""

import dataclasses
from collections.abc import Callable, Mapping
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ChildWorkflowError

# A team's workflow imports `run_child` in the SDK's sandbox, which refuses some of our libraries.
with workflow.unsafe.imports_passed_through():
    from flowdrop_temporal import telemetry
    from flowdrop_temporal.durable.messages import (
        LAUNCH_ACTIVITY,
        MEMO_KEY,
        RUN_WORKFLOW,
        Launch,
        LaunchRequest,
        Memo,
    )
    from flowdrop_temporal.durable.wire import pack, size, unpack, unpack_known
    from flowdrop_temporal.engine.changes import Change
    from flowdrop_temporal.engine.report import RunResult
    from flowdrop_temporal.errors import FlowDropError, InputError, TooLargeError
    from flowdrop_temporal.graph.manifest import check_inputs
    from flowdrop_temporal.graph.plan import Plan
    from flowdrop_temporal.limits import MAX_INLINE_BYTES, MAX_STORED_BYTES, too_large
    from flowdrop_temporal.settings import Settings
    from flowdrop_temporal.stored import FORMAT_VERSION
    from flowdrop_temporal.values import Json, NotJsonError, check


def message_limit(client: Client) -> int:
    return MAX_STORED_BYTES if client.data_converter.external_storage else MAX_INLINE_BYTES


def new_launch(
    plan: Plan, inputs: Mapping[str, Json], message: str | None, settings: Settings, client: Client
) -> Launch:
    """Raises `InputError`."""
    inputs = _as_json(inputs, message)
    check_inputs(plan.contract, inputs)
    return Launch(
        FORMAT_VERSION,
        plan,
        inputs,
        message,
        callback_base=settings.public_url,
        max_bytes=message_limit(client),
        max_parallel=settings.max_parallel_jobs,
        fast_path=settings.fast_path,
        webhooks=bool(settings.webhook_url),
        changes=[change.value for change in Change],
    )


def _as_json(inputs: object, message: object) -> dict[str, Json]:
    if not isinstance(inputs, Mapping):
        raise InputError("The inputs must be a map by name.")
    if not isinstance(message, str | None):
        raise InputError("The message must be text.")
    try:
        check(given := dict(inputs))
    except NotJsonError as error:
        raise InputError(f"The inputs are not JSON: {error}.") from None
    return given


def packed(launch: Launch) -> RawValue:
    """With the current span as the root of the run's trace. Raises `TooLargeError`."""
    headers = telemetry.trace_headers()
    parent, state = headers.get("traceparent"), headers.get("tracestate")
    argument = pack(dataclasses.replace(launch, traceparent=parent, tracestate=state))
    if size(argument) > launch.max_bytes:
        what = "The workflow with its inputs"
        raise TooLargeError(too_large(what, size(argument), launch.max_bytes))
    return argument


async def run_child(
    workflow_id: str,
    inputs: Mapping[str, Json] | None = None,
    *,
    message: str | None = None,
    id: str | None = None,
    task_queue: str | None = None,
) -> RunResult:
    """In a Temporal workflow of yours: run a FlowDrop workflow as a child, and await its result.

    `workflow_id` is one of the `workflows` of the `FlowDropPlugin` on `task_queue`, by default
    your own. Cancelling your workflow cancels the run, whose jobs in flight finish first.
    """
    try:  # any other exception would fail the caller's workflow task, for ever
        if not (isinstance(workflow_id, str) and isinstance(id, str | None)):
            raise InputError("The ids of the workflow and of the run must be text.")
        inputs = _as_json(inputs or {}, message)
    except InputError as error:
        raise _final(error) from None
    id = id or f"{workflow_id}-{workflow.uuid4().hex[:16]}"
    launch = await workflow.execute_activity(
        LAUNCH_ACTIVITY,
        pack(LaunchRequest(workflow_id, id, inputs, message)),
        result_type=RawValue,
        task_queue=task_queue,
        start_to_close_timeout=timedelta(minutes=1),
    )
    try:
        answer = await workflow.execute_child_workflow(
            RUN_WORKFLOW,
            launch,
            id=id,
            result_type=RawValue,
            task_queue=task_queue,
            memo={MEMO_KEY: pack(Memo(workflow_id))},
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        )
    except ChildWorkflowError as error:
        if not (isinstance(error.cause, ApplicationError) and error.cause.details):
            raise
        return RunResult(**error.cause.details[0])  # a failed run has a result too
    return unpack_known(answer, RunResult)


class Launcher:
    """Compiles in an activity, so that an edited workflow cannot break its parent's replay."""

    def __init__(self, plan_of: Callable[[str], Plan], settings: Settings) -> None:
        self._plan_of, self._settings = plan_of, settings

    @activity.defn(name=LAUNCH_ACTIVITY)
    async def launch(self, raw: RawValue) -> RawValue:
        request = unpack(raw, LaunchRequest)
        try:
            plan, client = self._plan_of(request.workflow_id), activity.client()
            launch = new_launch(plan, request.inputs, request.message, self._settings, client)
            with telemetry.run_span(plan, request.run_id):
                return packed(launch)
        except FlowDropError as error:
            raise _final(error) from None


def _final(error: FlowDropError) -> ApplicationError:
    return ApplicationError(str(error), type=error.code, non_retryable=True)

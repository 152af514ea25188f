"""Calls the team's own activities and workflows, with plain payloads from their converter."""

import asyncio
from collections.abc import Awaitable
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ApplicationError, FailureError, TemporalError

from flowdrop_temporal import markers
from flowdrop_temporal.durable.commands import Commands, summary
from flowdrop_temporal.durable.interrupt import Arbiter
from flowdrop_temporal.durable.messages import BRIDGE_WORKFLOW, Answer
from flowdrop_temporal.durable.signals import despite_cancel
from flowdrop_temporal.graph.jobs import Completed, Failed
from flowdrop_temporal.limits import MAX_INLINE_BYTES, too_large
from flowdrop_temporal.values import Json, check, dumps


async def call_activity(
    call: dict[str, Json], label: str, commands: Commands
) -> Completed | Failed:
    """It is part of its job, so no signal cuts it off (INT-5)."""
    if isinstance(weight := _weigh(call["args"]), Failed):
        return weight
    await commands.make_room(weight, is_foreign=True)
    running = workflow.start_activity(
        call["name"],
        args=call["args"],
        result_type=RawValue,
        task_queue=call["task_queue"],
        summary=summary(label),
        start_to_close_timeout=timedelta(seconds=call["timeout"]),
        schedule_to_close_timeout=timedelta(seconds=call["total_timeout"]),
        retry_policy=_retries(call),
    )
    return markers.escaped(await _outcome(running, commands.run.max_bytes), commands.run.mask_key)


@workflow.defn(name=BRIDGE_WORKFLOW, sandboxed=False)
class BridgeWorkflow(Arbiter):
    """The parent of one of their workflows. The run cannot be, as it may continue as new."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        super().__init__(raw)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        return await despite_cancel(self.decide())

    async def wait(self) -> None:
        child = asyncio.create_task(self._child(self.interrupt.waiting.context))
        await super().wait()
        child.cancel()  # asks their workflow to, unless it has ended
        await workflow.wait([child])

    async def _child(self, call: dict[str, Json]) -> None:
        weight = _weigh(call["args"])
        outcome = weight if isinstance(weight, Failed) else await self._execute(call)
        if not self.ruling:
            self.resolve(Answer(self.interrupt.id, workflow.time(), vars(outcome)))

    async def _execute(self, call: dict[str, Json]) -> Completed | Failed:
        running = workflow.execute_child_workflow(
            call["name"],
            args=call["args"],
            id=call["id"],
            result_type=RawValue,
            task_queue=call["task_queue"],
            execution_timeout=timedelta(seconds=call["timeout"]),
            retry_policy=_retries(call),
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        )
        return await _outcome(running, self.run_info.max_bytes)


def _weigh(args: list[Json]) -> int | Failed:
    """In bytes, as their converter writes them. The callee may have no blob store."""
    try:
        weight = sum(each.ByteSize() for each in workflow.payload_converter().to_payloads(args))
    except Exception as error:  # it must not fail the workflow task
        return Failed(f"its arguments cannot be converted: {error}"[:4000], "validation")
    if weight > MAX_INLINE_BYTES:
        message = f"its arguments are over {MAX_INLINE_BYTES:,} bytes: pass a reference instead"
        return Failed(message, "value_too_large")
    return weight


def _retries(call: dict[str, Json]) -> RetryPolicy:
    first = timedelta(seconds=call["retry_interval"])
    return RetryPolicy(initial_interval=first, maximum_attempts=call["max_attempts"])


async def _outcome(running: Awaitable[RawValue | None], limit: int) -> Completed | Failed:
    try:
        raw = await running
    except FailureError as error:
        cause = error.cause if isinstance(error.cause, TemporalError) else error
        kind = cause.type if isinstance(cause, ApplicationError) else None
        is_final = isinstance(cause, ApplicationError) and cause.non_retryable
        return Failed(
            _with_causes(cause)[:4000], kind or type(cause).__name__, retryable=not is_final
        )
    try:
        result = workflow.payload_converter().from_payload(raw.payload) if raw else None
        check(result)
    except Exception as error:  # from their converter, and it must not fail the workflow task
        return Failed(f"its result is not JSON: {error}"[:4000], "output_not_json")
    if (size := len(dumps(result)) + 1000) > limit:
        return Failed(too_large("its result", size, limit), "value_too_large")
    return Completed({"result": result})


def _with_causes(error: BaseException) -> str:
    return f"{error}: {_with_causes(error.__cause__)}" if error.__cause__ else str(error)

"""Calls the team's own activities and workflows, with plain payloads from their converter."""

from collections.abc import Awaitable
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ApplicationError, FailureError, TemporalError

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.limits import MAX_INLINE_BYTES, too_large
from flowdrop_temporal.core.values import Json, check, dumps
from flowdrop_temporal.jobs.outcomes import Completed, Failed
from flowdrop_temporal.jobs.waits.base import TeamCall
from flowdrop_temporal.protocol.names import summary
from flowdrop_temporal.workflows.common.commands import Commands


async def call_activity(call: TeamCall, label: str, commands: Commands) -> Completed | Failed:
    """Run one of the team's activities. It is part of its job, so no signal cuts it off (INT-5)."""
    if isinstance(weight := weigh(call["args"]), Failed):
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
        retry_policy=retries(call),
    )
    return secret_markers.escaped(
        await outcome_of(running, commands.run.max_bytes), commands.run.mask_key
    )


def weigh(args: list[Json]) -> int | Failed:
    """The arguments' size in bytes, as the team's converter writes them.

    Arguments that would need a blob store fail the job, since the callee may have none.
    """
    try:
        weight = sum(each.ByteSize() for each in workflow.payload_converter().to_payloads(args))
    except Exception as error:  # a converter's error must not fail the workflow task
        return Failed(f"its arguments cannot be converted: {error}"[:4000], "validation")
    if weight > MAX_INLINE_BYTES:
        message = f"its arguments are over {MAX_INLINE_BYTES:,} bytes: pass a reference instead"
        return Failed(message, "value_too_large")
    return weight


def retries(call: TeamCall) -> RetryPolicy:
    first = timedelta(seconds=call["retry_interval"])
    return RetryPolicy(initial_interval=first, maximum_attempts=call["max_attempts"])


async def outcome_of(running: Awaitable[RawValue | None], limit: int) -> Completed | Failed:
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
    except Exception as error:  # a converter's error must not fail the workflow task
        return Failed(f"its result is not JSON: {error}"[:4000], "output_not_json")
    if (size := len(dumps(result)) + 1000) > limit:
        return Failed(too_large("its result", size, limit), "value_too_large")
    return Completed({"result": result})


def _with_causes(error: BaseException) -> str:
    return f"{error}: {_with_causes(error.__cause__)}" if error.__cause__ else str(error)

"""Nodes that call what the team already has on Temporal, in any language."""

from fnmatch import fnmatchcase
from typing import Annotated, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.jobs.waits.base import TeamCall
from flowdrop_temporal.jobs.waits.team_activity import TeamActivityWait
from flowdrop_temporal.jobs.waits.team_workflow import TeamWorkflowWait
from flowdrop_temporal.nodes.builtin.ports import Setting
from flowdrop_temporal.nodes.context import Context, WaitFor
from flowdrop_temporal.nodes.decorator import node

Name = Setting[Annotated[str, Field(pattern=r"^[ -~]{1,255}$")]]
Queue = Setting[Annotated[str, Field(pattern=r"^([!-.0-~][ -~]{0,254})?$")]]
Seconds = Setting[Annotated[float, Field(ge=0.001, le=MAX_WAIT)]]
Attempts = Setting[Annotated[int, Field(ge=1, le=1_000_000)]]


class TeamCallOutputs(TypedDict):
    result: Json


@node(executor="flowdrop_temporal:temporal_activity", category="calls", side_effects=True)
async def temporal_activity(
    context: Context,
    name: Name,
    task_queue: Queue = "",
    arg: Json = ABSENT,
    args: list[Json] = [],
    timeout: Seconds = 60,
    total_timeout: Seconds = 3600,
    max_attempts: Attempts = 3,
    retry_interval: Seconds = 1,
) -> TeamCallOutputs:
    """Calls an activity by name, with `arg` or `args`. `timeout` is for one attempt."""
    call = _call(context, "ACTIVITIES", name, task_queue, args if arg is ABSENT else [arg, *args])
    call |= {"timeout": timeout, "total_timeout": total_timeout}
    call |= {"max_attempts": max_attempts, "retry_interval": retry_interval}
    raise WaitFor(TeamActivityWait(context=call))


@node(executor="flowdrop_temporal:temporal_workflow", category="calls", side_effects=True)
async def temporal_workflow(
    context: Context,
    name: Name,
    task_queue: Queue = "",
    arg: Json = ABSENT,
    args: list[Json] = [],
    timeout: Seconds = 30 * 24 * 3600,
    max_attempts: Attempts = 1,
    retry_interval: Seconds = 1,
) -> TeamCallOutputs:
    """Runs a Temporal workflow by name, as a child. Cancelling the run cancels it."""
    if answered := context.answered:
        ended = answered.verdict.value
        if ended["kind"] == "failed":
            raise NodeError(ended["message"], code=ended["code"], retryable=ended["retryable"])
        return TeamCallOutputs(result=ended["outputs"]["result"])
    call = _call(context, "WORKFLOWS", name, task_queue, args if arg is ABSENT else [arg, *args])
    call |= {"timeout": timeout, "max_attempts": max_attempts, "retry_interval": retry_interval}
    call["id"] = f"{name}-{context.idempotency_key}-{context.attempt}"
    raise WaitFor(TeamWorkflowWait(context=call))


def _call(context: Context, kind: str, name: str, queue: str, args: list[Json]) -> TeamCall:
    allowed = getattr(context.settings, f"allowed_{kind.lower()}")
    entries = (entry if "@" in entry else f"{entry}@*" for entry in allowed)
    is_listed = any(fnmatchcase(f"{name}@{queue}", entry) for entry in entries)
    if not is_listed or "@" in name or name.lower().startswith(("flowdrop", "__temporal")):
        message = f"{name} may not be called: the workers' FLOWDROP_ALLOWED_{kind} must list it"
        raise NodeError(message, code="not_allowed")
    if context.secrets.scrub(call := [name, queue, args]) != call:
        secrets = " or ".join(context.secrets.values)
        message = f"an argument holds the secret {secrets}, which would enter a history"
        raise NodeError(f"{message}: have your own code read it on its worker", code="validation")
    return {"name": name, "task_queue": queue or None, "args": args}

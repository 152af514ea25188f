"""The node that lets work go on only once the right people have said yes."""

from typing import Annotated, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.expressions import to_text
from flowdrop_temporal.graph.asking import REJECTED, TIMED_OUT
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.jobs.waits.approval import ApprovalWait
from flowdrop_temporal.nodes.builtin.ports import must_fit, pure
from flowdrop_temporal.nodes.builtin.prompts import ExpiresIn
from flowdrop_temporal.nodes.context import Context, WaitFor
from flowdrop_temporal.nodes.decorator import Port, node
from flowdrop_temporal.nodes.exits import can_exit
from flowdrop_temporal.nodes.panels import panel_of, with_quorum

MAX_REQUIRED = 50
ROOM_FOR_VOTES = 50_000


class ApprovalOutputs(TypedDict):
    decisions: list[Json]
    active_branches: list[str]


@node(
    **pure("approval", "human", "flowdrop_temporal"),
    is_prompt=True,
    exits=(REJECTED, TIMED_OUT),
    text_use="reads",
)
def approval(
    context: Context,
    message: Json = "Do you approve?",
    details: Json = None,
    approvers: Annotated[list[str] | str, Port(for_models=False)] = [],
    required: Annotated[int, Field(ge=1, le=MAX_REQUIRED), Port(for_models=False)] = 1,
    allow_self: Annotated[bool, Port(connectable=False, for_models=False)] = False,
    expires_in: ExpiresIn = 0,
    branches: Annotated[list[Json], Port(connectable=False, configurable=False)] = [
        {"name": "approved"},
        {"name": REJECTED},
        {"name": TIMED_OUT},
    ],
) -> ApprovalOutputs:
    """Asks people to approve, and goes on only if enough of them do. One no rejects."""
    if answered := context.answered:
        return _decided(answered.verdict, context)
    # The votes come back in one message with the job's inputs and its wait, which both hold these.
    must_fit(context, 2 * len(dumps([message, details])) + ROOM_FOR_VOTES)
    barred = [] if allow_self else context.run.launchers
    raise WaitFor(
        ApprovalWait(
            message=to_text(message),
            details=details,
            schema={"type": "boolean"},
            panel=with_quorum(panel_of(context, approvers), required, barred),
            expires_in=expires_in or None,
        )
    )


def _decided(verdict: Verdict, context: Context) -> ApprovalOutputs:
    decisions = [each.shown() for each in verdict.decisions]
    if verdict.value is True:
        return ApprovalOutputs(decisions=decisions, active_branches=["approved"])
    if can_exit(context.task, REJECTED):
        return ApprovalOutputs(decisions=decisions, active_branches=[REJECTED])
    no = verdict.decisions[-1]
    raise NodeError(
        f"{no.by or 'an approver'} rejected it{f': {no.comment}' if no.comment else ''}",
        code="approval_rejected",
        details={"interrupt_id": verdict.interrupt_id, "decisions": decisions},
    )

"""A job runs one of the team's own Temporal workflows, and waits for its result."""

from dataclasses import dataclass
from typing import Literal, Self

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.waits.answerable import Answerable
from flowdrop_temporal.jobs.waits.base import Masker, TeamCall

BRIDGE_WORKFLOW = "FlowDropBridge"


@dataclass(frozen=True, kw_only=True)
class TeamWorkflowWait(Answerable):
    """The interrupt's workflow starts the team's workflow, and cancels it on an early close."""

    type: Literal["temporal_workflow"] = "temporal_workflow"
    context: TeamCall | None = None

    workflow_type = BRIDGE_WORKFLOW
    has_child = True

    @classmethod
    def partner_in_words(cls, context: Json) -> str | None:
        return f"the Temporal workflow {context['id']}" if context else None

    def masked(self, secrets: Masker, node: PlanNode) -> Self:
        """The arguments have to arrive whole, so the node has refused any with a secret."""
        return self

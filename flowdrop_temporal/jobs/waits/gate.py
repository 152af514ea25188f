"""A person is asked to allow a job before its node runs (RT-GATE)."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self, TypedDict

from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.waits.base import (
    UNCHANGED,
    Masker,
)
from flowdrop_temporal.jobs.waits.prompt import Prompt


class GatedCall(TypedDict):
    """The call that a person is asked to allow."""

    arguments: PortValues  # only the values from edges, since settings may hold credentials
    digest: str  # the hash of the whole call, so that a consent covers no other (RT-GATE-3)


@dataclass(frozen=True, kw_only=True)
class GateWait(Prompt):
    type: Literal["gate"] = "gate"
    context: Annotated[GatedCall | None, UNCHANGED] = None

    gives_job = "consent"  # RT-GATE-1: the node never takes the gate's answer for its own

    def masked(self, secrets: Masker, node: PlanNode) -> Self | Failed:
        """RT-GATE-12: the arguments are masked already, and the digest has to stay whole."""
        return self

    def made_by_node(self) -> list[Json]:
        return []

    @classmethod
    def remark(cls, schema: Json, context: Json) -> tuple[str, Json] | None:
        return ("with", context["arguments"]) if context["arguments"] else None

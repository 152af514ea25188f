"""Some people are asked to approve, and each of them votes."""

from dataclasses import dataclass
from typing import Literal

from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.jobs.waits.base import Wait
from flowdrop_temporal.jobs.waits.confirmation import ConfirmationWait
from flowdrop_temporal.jobs.waits.prompt import APPROVAL_WORKFLOW, Prompt


@dataclass(frozen=True, kw_only=True)
class ApprovalWait(Prompt):
    type: Literal["approval"] = "approval"
    details: Json = None

    workflow_type = APPROVAL_WORKFLOW
    is_added = True

    def bare(self) -> Wait:
        """A client of the first release could list no runs if a memo had this `type`."""
        return ConfirmationWait(id=self.id, expires_in=self.expires_in)

    def outputs_on_expiry(self, verdict: Verdict) -> PortValues:
        return {"decisions": [each.shown() for each in verdict.decisions]}

    @classmethod
    def remark(cls, schema: Json, context: Json) -> tuple[str, Json] | None:
        return None if context["details"] is None else ("for", context["details"])

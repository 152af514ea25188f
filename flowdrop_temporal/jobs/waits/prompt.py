"""The base of the kinds of wait that ask a person. These are the kinds that the inbox lists."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.votes import Panel
from flowdrop_temporal.jobs.waits.answerable import Answerable
from flowdrop_temporal.jobs.waits.base import Masker, Shown

PROMPT_WORKFLOW = "FlowDropPrompt"
APPROVAL_WORKFLOW = "FlowDropApproval"


@dataclass(frozen=True, kw_only=True)
class Prompt(Answerable):
    """A question for a person."""

    message: str | None = None
    schema: Json = None  # the JSON Schema that an answer has to fit
    panel: Panel | None = field(default=None, metadata=ADDED)  # without one, anyone may answer

    answered_by = "person"
    workflow_type = PROMPT_WORKFLOW
    # The keywords of the schema in which a secret can be masked, as no answer has to match them.
    maskable: ClassVar[tuple[str, ...]] = ("title", "description", "default", "examples")

    @property
    def taken_by(self) -> str:
        return APPROVAL_WORKFLOW if self.panel else PROMPT_WORKFLOW

    def content(self) -> dict[str, Json]:
        """The panel is left out. It holds no secret, and only a part of it is shown."""
        return {name: value for name, value in super().content().items() if name != "panel"}

    def shown(self) -> Shown:
        shown = super().shown()
        if not self.panel:
            return shown
        return replace(shown, context=(shown.context or {}) | self.panel.shown())

    def masked(self, secrets: Masker, node: PlanNode) -> Self | Failed:
        if secrets.scrub(binding := _without(self.schema, self.maskable)) != binding:
            message = "a field or a rule of its schema holds a secret, which nobody may be shown"
            return Failed(message, "validation")
        return super().masked(secrets, node)


def _without(schema: Json, keywords: Collection[str]) -> Json:
    if isinstance(schema, list):
        return [_without(each, keywords) for each in schema]
    if isinstance(schema, dict):
        return {k: _without(v, keywords) for k, v in schema.items() if k not in keywords}
    return schema

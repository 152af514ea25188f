"""A job waits for an event that is delivered under a key, such as a vendor's webhook."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self, TypedDict

from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.waits.answerable import Answerable
from flowdrop_temporal.jobs.waits.base import (
    UNCHANGED,
    Masker,
    Shown,
)

EVENT_WAIT_WORKFLOW = "FlowDropEventWait"


class EventKey(TypedDict):
    """The key that the job waits on, with any secret in it masked."""

    key: str


@dataclass(frozen=True, kw_only=True)
class EventWait(Answerable):
    type: Literal["event"] = "event"
    context: Annotated[EventKey | None, UNCHANGED] = None
    key_digest: str | None = field(default=None, metadata=ADDED)  # set only if the key is masked

    answered_by = "event"
    workflow_type = EVENT_WAIT_WORKFLOW

    @property
    def digest(self) -> str:
        """The digest of the unmasked key, which names the mailbox in which the job queues."""
        assert self.context
        return self.key_digest or event_digest(self.context["key"])

    def shown(self) -> Shown:
        return Shown(context=self.context)

    def masked(self, secrets: Masker, node: PlanNode) -> Self | Failed:
        assert self.context
        if (shown := secrets.scrub(self.context["key"])) == self.context["key"]:
            return self
        return replace(self, context={"key": shown}, key_digest=self.digest)


def event_digest(key: str) -> str:
    """The hash that stands for a key in a workflow's id, since no codec encrypts ids."""
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()

"""The argument of the activity that tells one channel of a prompt."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from flowdrop_temporal.core.ids import InterruptId

Occasion: TypeAlias = Literal["opened", "reminded", "escalated"]

MAX_QUESTION = 1000
"""The characters of a prompt's message that a notice has. Chat services refuse much longer ones."""


@dataclass(frozen=True)
class Notice:
    """It names the channel, since a channel's address is a secret that only workers have."""

    channel: str
    occasion: Occasion
    interrupt_id: InterruptId
    workflow_id: str
    question: str
    approvers: list[str]
    votes_needed: int
    public_url: str | None

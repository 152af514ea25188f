"""How an interrupt ended."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from flowdrop_temporal.core.ids import InterruptId
from flowdrop_temporal.core.values import Json

InterruptStatus: TypeAlias = Literal["pending", "resolved", "cancelled", "expired"]


@dataclass(frozen=True)
class Verdict:
    """How an interrupt ended. Only a resolved one has a value."""

    interrupt_id: InterruptId
    status: InterruptStatus
    at: float
    value: Json = None
    by: str | None = None
    traceparent: str | None = None  # of the answer

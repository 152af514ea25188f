"""A person is asked for a yes or a no."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

from flowdrop_temporal.jobs.waits.base import UNCHANGED
from flowdrop_temporal.jobs.waits.prompt import Prompt


class Buttons(TypedDict):
    """The labels of a confirmation's two buttons."""

    confirm_label: str
    cancel_label: str


@dataclass(frozen=True, kw_only=True)
class ConfirmationWait(Prompt):
    type: Literal["confirmation"] = "confirmation"
    context: Annotated[Buttons | None, UNCHANGED] = None

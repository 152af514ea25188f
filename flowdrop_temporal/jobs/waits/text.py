"""A person is asked for free text."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

from flowdrop_temporal.jobs.waits.base import UNCHANGED
from flowdrop_temporal.jobs.waits.prompt import Prompt


class TextBox(TypedDict):
    """How the box for the answer is drawn."""

    placeholder: str
    multiline: bool


@dataclass(frozen=True, kw_only=True)
class TextWait(Prompt):
    type: Literal["text"] = "text"
    default: str | None = None
    context: Annotated[TextBox | None, UNCHANGED] = None

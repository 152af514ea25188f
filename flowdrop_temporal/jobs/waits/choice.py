"""A person is asked for one of some options, or for several."""

from dataclasses import dataclass
from typing import Literal

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.jobs.waits.prompt import Prompt


@dataclass(frozen=True, kw_only=True)
class ChoiceWait(Prompt):
    type: Literal["choice"] = "choice"
    options: list[dict[str, Json]] | None = None  # each has a `value` and a `label`

    maskable = (*Prompt.maskable, "enum")  # the node gives the next one the unmasked option

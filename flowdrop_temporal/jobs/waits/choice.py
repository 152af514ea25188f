"""A person is asked for one of some options, or for several."""

from dataclasses import dataclass
from typing import Literal

from flowdrop_temporal.core.values import JsonObject
from flowdrop_temporal.jobs.waits.prompt import Prompt


@dataclass(frozen=True, kw_only=True)
class ChoiceWait(Prompt):
    type: Literal["choice"] = "choice"
    options: list[JsonObject] | None = None  # each has a `value` and a `label`

    # The node puts the secret back into the chosen option, so `enum` can be masked too.
    maskable = (*Prompt.maskable, "enum")

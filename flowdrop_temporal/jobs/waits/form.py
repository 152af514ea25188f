"""A person is asked for an object that fits a JSON Schema."""

from dataclasses import dataclass
from typing import Literal

from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.jobs.waits.prompt import Prompt


@dataclass(frozen=True, kw_only=True)
class FormWait(Prompt):
    type: Literal["form"] = "form"
    default: JsonObject | None = None

    @classmethod
    def remark(cls, schema: Json, context: Json) -> tuple[str, Json] | None:
        return "that fits", schema

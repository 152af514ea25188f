"""The kinds of wait, with one module for each.

A kind is a subclass of `Wait`. It holds what is stored of such a wait, and knows how the wait
opens, expires, is cancelled and is shown. To add a kind, write its module and import it below.
"""

from functools import reduce
from operator import or_
from typing import Annotated, Any, TypeAlias

from pydantic import Field, GetPydanticSchema

from flowdrop_temporal.jobs.waits import (  # noqa: F401 - importing a kind puts it in `KINDS`
    approval,
    call,
    choice,
    confirmation,
    event,
    form,
    gate,
    hold,
    rate_limit,
    sub_workflow,
    team_activity,
    team_workflow,
    text,
    timer,
)
from flowdrop_temporal.jobs.waits.base import KINDS, Wait

__all__ = ["KINDS", "AnyWait", "Wait"]

_union: Any = Annotated[reduce(or_, KINDS.values()), Field(discriminator="type")]

AnyWait: TypeAlias = Annotated[
    Wait, GetPydanticSchema(lambda _, handler: handler.generate_schema(_union))
]
"""The type of a stored field that holds a wait. The wait's `type` picks the class to read."""

"""An agent's earlier turns, which go from its memory straight to each call of its model.

If they passed through the run, each turn's history would hold the whole conversation again. So the
first message of a turn is marked in the buffer, and the model's job reads what comes before it.
"""

from typing import TypedDict, cast

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.conversations import Message

EARLIER_PORT = "__earlier_turns__"
"""The input of a model's job that has its `EarlierTurns`."""

_MARK = "begins_turn"


class EarlierTurns(TypedDict):
    key: str  # of a buffer in the run's session
    turn: str  # the one that they come before
    place: int  # how many of the job's own messages come before them


def marked(message: Message, turn: str) -> Message:
    return cast(Message, {**message, _MARK: turn})


async def with_earlier(context: Context, messages: list[Json], earlier: EarlierTurns) -> list[Json]:
    """The messages, and the turns among them. A session that was deleted meanwhile has none."""
    from flowdrop_temporal.nodes.memory import MemoryKey  # `validate` does not load Temporal's SDK

    kept = (await MemoryKey(context, "session", earlier["key"]).append([])).messages
    end = next((n for n, each in enumerate(kept) if each.get(_MARK) == earlier["turn"]), 0)
    return [*messages[: earlier["place"]], *kept[:end], *messages[earlier["place"] :]]

"""An agent's earlier turns, which go from its memory straight to each call of its model.

If they passed through the run, each turn's history would hold the whole conversation again. So the
first message of a turn is marked in the buffer, and the model's job reads what comes before it.
"""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from typing import TYPE_CHECKING, TypedDict, cast

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.jobs.memory import MAX_BYTES
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.conversations import Message

if TYPE_CHECKING:
    from flowdrop_temporal.nodes.memory import Buffer, MemoryKey

EARLIER_PORT = "__earlier_turns__"
"""The input of a model's job that has its `EarlierTurns`."""

_MARK = "begins_turn"

Turn = list[Json]
"""A user's message, and all that came of it."""


class EarlierTurns(TypedDict):
    key: str  # of a buffer in the run's session
    turn: str  # the one that they come before
    place: int  # how many of the job's own messages come before them


async def remember(memory: "MemoryKey", new: list[Message], begins: str, most: int) -> "Buffer":
    """Append to an agent's buffer. `begins` is the id of the turn that `new` opens, if it does.

    `most` applies only then. A buffer that is full forgets its oldest turns at any time.
    """
    if begins:
        new = [cast(Message, {**new[0], _MARK: begins}), *new[1:]]
    try:
        return await memory.append(new, most if begins else 0)
    except NodeError as error:
        if error.code != "value_too_large":
            raise
    *earlier, current = _split([*(await memory.append([])).messages, *new], _is_marked)
    if (size := len(dumps(current))) > MAX_BYTES:
        message = f"the messages of this turn are over {MAX_BYTES:,} bytes, which is all it keeps"
        raise NodeError(message, code="value_too_large")
    kept = [*_newest(earlier, (MAX_BYTES - size) // 2), current]
    return await memory.append(new, sum(map(len, kept)), name="with room")


async def with_earlier(
    context: Context, messages: list[Json], earlier: EarlierTurns
) -> Iterator[list[Json]]:
    """The messages with all earlier turns among them, and then with fewer and fewer of those.

    A session that was deleted meanwhile has none.
    """
    from flowdrop_temporal.nodes.memory import MemoryKey  # `validate` does not load Temporal's SDK

    kept = (await MemoryKey(context, "session", earlier["key"]).append([])).messages
    end = next((n for n, each in enumerate(kept) if each.get(_MARK) == earlier["turn"]), 0)
    # What `max_messages` left of a turn is not sent, as many models need a user to speak first.
    turns = [turn for turn in _split(kept[:end], _is_marked) if _is_marked(turn[0])]
    history = _without(messages[: earlier["place"]], turns)
    return ([*history, *chain(*some), *messages[earlier["place"] :]] for some in _halved(turns))


def _without(history: list[Json], turns: list[Turn]) -> list[Json]:
    """The agent's `history` without these turns, which it also has if a chat gives it."""
    asked = {turn[0]["content"] for turn in turns}
    return [
        message
        for turn in _split(history, lambda each: each["role"] in ("user", "system"))
        if not (turn[0]["role"] == "user" and turn[0]["content"] in asked)
        for message in turn
    ]


def _halved(turns: list[Turn]) -> Iterator[list[Turn]]:
    while turns:
        yield turns
        turns = _newest(turns, len(dumps(turns)) // 2)
    yield []


def _newest(turns: list[Turn], room: int) -> list[Turn]:
    """As many of the latest turns as fit in `room` bytes."""
    start = len(turns)
    while start and (room := room - len(dumps(turns[start - 1]))) >= 0:
        start -= 1
    return turns[start:]


def _split(messages: list[Json], begins_turn: Callable[[Json], bool]) -> list[Turn]:
    starts = [n for n, each in enumerate(messages) if n == 0 or begins_turn(each)]
    return [messages[start:stop] for start, stop in pairwise([*starts, len(messages)])]


def _is_marked(message: Json) -> bool:
    return _MARK in message

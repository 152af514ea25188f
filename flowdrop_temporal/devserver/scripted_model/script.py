"""What a script is told of a request, and what it can answer."""

import json
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from flowdrop_temporal.core.values import Json, JsonObject


@dataclass(frozen=True)
class ModelRequest:
    """A request in either wire format, with `messages` in FlowDrop's own flat shape."""

    messages: list[JsonObject]
    tools: dict[str, JsonObject]  # the `description` and the `parameters` of each, by its name
    body: JsonObject
    headers: dict[str, str] = field(default_factory=dict)  # with names in lower case

    def said(self, role: str) -> list[str]:
        """The text of each message of `system`, `user`, `assistant` or `tool`."""
        return [each["content"] for each in self.messages if each["role"] == role]

    def fault(self) -> str | None:
        """Why a provider would refuse these messages: a call and its result must be adjacent."""
        awaited: list[str] = []
        for message in [*self.messages, {"role": "user"}]:
            if message["role"] != "tool":
                if awaited:
                    return f"the tool call {awaited[0]} has no result"
                awaited = [call["tool_call_id"] for call in message.get("tool_calls", ())]
            elif (id := message["tool_call_id"]) in awaited:
                awaited.remove(id)
            else:
                return f"the result of {id} follows no such tool call"
        return None


@dataclass(frozen=True)
class ToolCall:
    """The model calls a tool. If `args` is text, it is sent as it stands."""

    name: str
    args: Json = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:16]}")

    @property
    def written_args(self) -> str:
        return self.args if isinstance(self.args, str) else json.dumps(self.args)


@dataclass(frozen=True)
class Reply:
    """A model's turn. If `text` is an iterator, each piece is streamed as it is yielded.

    It can end `done`, `cut_off` at its limit of tokens, `refused`, or `broken` in mid-stream.
    """

    text: str | Iterable[str] = ""
    calls: Iterable[ToolCall] = ()
    ending: Literal["done", "cut_off", "refused", "broken"] = "done"
    input_tokens: int = 10
    output_tokens: int = 5

    def pieces(self) -> Iterable[str]:
        return filter(None, [self.text] if isinstance(self.text, str) else self.text)


@dataclass(frozen=True)
class HttpError:
    """The provider answers with an error."""

    status: int
    message: str = "The script says so."
    retry_after: float | None = None


Turn: TypeAlias = Reply | HttpError | ToolCall | list[ToolCall] | str | Iterable[str]
Script: TypeAlias = Callable[[ModelRequest], Turn]


def in_full(turn: Turn) -> Reply | HttpError:
    """Expand the short ways to write a `Reply`."""
    if isinstance(turn, Reply | HttpError):
        return turn
    parts = [turn] if isinstance(turn, ToolCall) else turn
    if not isinstance(parts, list):
        return Reply(parts)
    calls = [each for each in parts if isinstance(each, ToolCall)]
    return Reply([each for each in parts if isinstance(each, str)], calls)


def text_in(content: Json) -> str:
    """A message's text, which both wire formats give as a string or as a list of blocks."""
    if isinstance(content, list):
        return "".join(block.get("text", "") for block in content)
    return content or ""

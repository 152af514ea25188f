"""Where text enters a workflow and leaves it, and the notes on its canvas."""

import time
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import to_text
from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.nodes.builtin.ports import Setting, pure, setting
from flowdrop_temporal.nodes.decorator import Port, node


class ChatInputOutputs(TypedDict):
    message: Json
    history: Json
    sessionId: Json
    messageId: Json


@node(**pure("chat_input", "inputs"), role="chat_input", text_use="hands_on")
def chat_input(
    message: Json = "",
    history: Json = [],
    session_id: Annotated[Json, Port("sessionId")] = None,
    message_id: Annotated[Json, Port("messageId")] = None,
) -> ChatInputOutputs:
    """Gives the message that the run was started with."""
    return ChatInputOutputs(
        message=message, history=history, sessionId=session_id, messageId=message_id
    )


class ChatOutputOutputs(TypedDict):
    message: Json
    format: str
    timestamp: int
    metadata: dict[str, Json]


@node(**pure("chat_output", "outputs"), role="chat_output", text_use="shows")
def chat_output(
    message: Json = "",
    format: Setting[Literal["text", "markdown", "html"]] = "text",
    show_timestamp: Annotated[bool, setting("showTimestamp")] = False,
) -> ChatOutputOutputs:
    """Adds its message to the run's replies."""
    metadata = {"showTimestamp": show_timestamp}
    return ChatOutputOutputs(
        message=message, format=format, timestamp=int(time.time()), metadata=metadata
    )


class TextInputOutputs(TypedDict):
    text: str


@node(**pure("text_input", "inputs"), text_use="hands_on")
def text_input(
    data: Json = ABSENT, default: Annotated[Json, setting("defaultValue")] = ""
) -> TextInputOutputs:
    """Gives `data` as text or, if none arrives, `defaultValue`."""
    return TextInputOutputs(text=to_text(default if data is ABSENT or data is None else data))


class TextOutputOutputs(TypedDict):
    text: str
    length: int


@node(**pure("text_output", "outputs"), text_use="shows")
def text_output(
    text: Json = "",
    max_length: Annotated[int, Field(ge=0), setting("maxLength")] = 1000,
    format: Setting[str] = "plain",
) -> TextOutputOutputs:
    """Shows text, cut after `maxLength` characters. 0 means no limit."""
    shown = to_text(text)
    if 0 < max_length < len(shown):
        shown = shown[:max_length] + "..."
    return TextOutputOutputs(text=shown, length=len(shown))


@node(**pure("note", "helpers"), role="annotation")
def note(
    content: Setting[str | None] = "", kind: Annotated[str, setting("noteType")] = "info"
) -> None:
    """A note on the canvas. It does not run."""


@node(**pure("idea", "helpers"), role="annotation")
def idea(color: Setting[str] = "#6366f1", icon: Setting[str] = "mdi:lightbulb-outline") -> None:
    """A sketch of a step on the canvas. It does not run."""

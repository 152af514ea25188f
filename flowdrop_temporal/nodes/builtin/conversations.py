"""Nodes that make messages and put lists of them in order."""

from typing import Annotated, TypedDict

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, JsonObject, type_name
from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.nodes.builtin.loose_values import as_data, decoded
from flowdrop_temporal.nodes.builtin.ports import Hidden, pure, setting
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.conversations import (
    ROLES,
    Message,
    as_content,
    as_messages,
    as_tool_calls,
    repair,
)
from flowdrop_temporal.nodes.decorator import node

DECLINED = "The user declined this tool call, so it was not run. Do not try it again."


def entries_of(port: str, value: Json) -> list[Json]:
    """What a port for messages holds: a list of them, or one, or nothing."""
    if (value := decoded(value)) in (None, "", {}):
        return []
    if not isinstance(value, list | dict):
        message = f"{port} must be a message or a list of them, not {type_name(value)}"
        raise NodeError(f"{message}: message_from_text makes a message of text", code="validation")
    return value if isinstance(value, list) else [value]


def role_of(value: Json) -> str:
    role = as_content(value).strip().lower()
    return role if role in ROLES else "user"


class FromTextOutputs(TypedDict):
    messages: list[Json]
    message: JsonObject


@node(**pure("message_from_text", "processing"), text_use="reads")
def message_from_text(
    text: Json = "", role: str | None = "user", tool_call_id: Json = ABSENT
) -> FromTextOutputs:
    """Makes one message of a text."""
    if not (content := as_content(text)):
        return FromTextOutputs(messages=[], message={})
    message = {"role": role_of(role), "content": content}
    if message["role"] == "tool" and tool_call_id not in (ABSENT, None):
        message["tool_call_id"] = as_content(tool_call_id).strip()
    return FromTextOutputs(messages=[message], message=message)


class AssembleOutputs(TypedDict):
    messages: list[Json]


@node(**pure("message_assemble", "processing"), label="Assemble messages", text_use="reads")
def message_assemble(
    context: Context, inputs: Annotated[list[Json], setting("dynamicInputs")] = []
) -> AssembleOutputs:
    """Joins the messages on its dynamic inputs, in the order of its ports."""
    lists = (entries_of(port, value) for port, value in context.dynamic.items())
    return AssembleOutputs(messages=[entry for entries in lists for entry in entries])


class NormalizeOutputs(TypedDict):
    messages: list[Json]
    dropped: Hidden[int]


@node(
    **pure("conversation_normalize", "processing"), label="Normalize conversation", text_use="reads"
)
def conversation_normalize(messages: Json = []) -> NormalizeOutputs:
    """Puts system messages first, and gives each tool call exactly one result."""
    entries = entries_of("messages", messages)
    flat = as_messages(entries)
    paired = repair(sorted(flat, key=lambda message: message["role"] != "system"))
    return NormalizeOutputs(
        messages=paired.messages, dropped=len(entries) - len(flat) + paired.dropped
    )


class DeclineOutputs(TypedDict):
    messages: list[Json]
    synthesized_any: bool


@node(**pure("decline_synthesize", "human_in_loop", "flowdrop_interrupt"))
def decline_synthesize(
    tool_calls: Json = [], decline_message: Hidden[str | None] = ""
) -> DeclineOutputs:
    """Answers each of a model's tool calls with a refusal."""
    given = tool_calls if isinstance(tool_calls, dict) else as_data("tool_calls", tool_calls, list)
    ids = dict.fromkeys(call["tool_call_id"] for call in as_tool_calls(given))
    content = (decline_message or "").strip() or DECLINED
    messages = [Message(role="tool", content=content, tool_call_id=id) for id in ids if id]
    return DeclineOutputs(messages=messages, synthesized_any=bool(messages))

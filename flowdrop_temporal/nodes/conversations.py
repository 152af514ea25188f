"""The shape of a conversation's messages, and the repair that makes providers accept them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NotRequired, TypedDict, cast

from flowdrop_temporal.core.values import Json, JsonObject, NotJsonError, dumps, loads
from flowdrop_temporal.jobs import buffers

ROLES = ("user", "assistant", "system", "tool")


class ToolCall(TypedDict):
    name: str
    args: Json  # an object, or the model's own text if that is no JSON
    tool_call_id: str


class Message(TypedDict):
    role: str
    content: str
    tool_calls: NotRequired[list[ToolCall]]  # on an assistant's turn
    tool_call_id: NotRequired[str]  # on a tool's turn
    healed: NotRequired[bool]  # MEM-3: it stands in for a result that never came


def as_content(value: Json) -> str:
    """Text as it is, nothing for `null`, and JSON for any other value."""
    return value if isinstance(value, str) else "" if value is None else dumps(value).decode()


def as_tool_calls(value: Json) -> list[ToolCall]:
    """The calls in a list, or one call, in our spelling or in a provider's (MEM-11)."""
    entries = value if isinstance(value, list) else [value]
    return [_as_tool_call(entry) for entry in entries if entry and isinstance(entry, dict)]


def _as_tool_call(entry: JsonObject) -> ToolCall:
    function = entry["function"] if isinstance(entry.get("function"), dict) else entry
    args = next((function[key] for key in ("args", "arguments", "input") if key in function), None)
    if isinstance(args, str):
        with suppress(NotJsonError):
            args = loads(args)
    return ToolCall(
        name=as_content(function.get("name")),
        args={} if args in (None, "", []) else args,  # PHP writes an empty object as a list
        tool_call_id=as_content(entry.get("tool_call_id")) or as_content(entry.get("id")),
    )


def as_message(entry: Json) -> Message | None:
    """The entry in the flat shape, or `None` if it is no object with a role (MEM-5)."""
    if not isinstance(entry, dict) or not isinstance(role := entry.get("role"), str):
        return None
    if not (role := role.strip().lower()):
        return None
    message = Message(role=role, content=as_content(entry.get("content")))
    if role == "assistant" and (calls := as_tool_calls(entry.get("tool_calls"))):
        message["tool_calls"] = calls
    if role == "tool" and entry.get("tool_call_id") is not None:
        message["tool_call_id"] = as_content(entry["tool_call_id"])
        if entry.get("healed") is True:
            message["healed"] = True
    return message


def as_messages(entries: Iterable[Json]) -> list[Message]:
    """Those of the entries that are messages, in the flat shape."""
    return [message for entry in entries if (message := as_message(entry))]


def declared_ids(message: Message) -> list[str]:
    """The ids of the tool calls that this turn asks for."""
    return [call["tool_call_id"] for call in message.get("tool_calls", ()) if call["tool_call_id"]]


def placeholder(tool_call_id: str) -> Message:
    return cast(Message, buffers.placeholder(tool_call_id))


@dataclass(frozen=True)
class Repair:
    messages: list[Message]
    dropped: int


def repair(messages: Sequence[Message]) -> Repair:
    """Put exactly one result of each tool call straight after the turn that made it (MEM-5).

    A call with no result gets a placeholder. A result with no call is dropped, and so is a second
    result, or a second declaration of an id.
    """
    results: dict[str, Message] = {}
    for message in messages:
        if message["role"] == "tool":
            id = message.get("tool_call_id", "")
            if id not in results or (results[id].get("healed") and not message.get("healed")):
                results[id] = message

    paired: list[Message] = []
    declared: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            continue
        calls = []
        for call in message.get("tool_calls", ()):
            if (id := call["tool_call_id"]) and id not in declared:
                declared.add(id)
                calls.append(call)
        if len(calls) < len(message.get("tool_calls", ())):
            if not calls and not message["content"]:
                continue  # providers refuse an empty turn
            message = {**message, "tool_calls": calls}
            if not calls:
                del message["tool_calls"]
        paired.append(message)
        paired += (results.get(id) or placeholder(id) for id in declared_ids(message))
    invented = len(declared - results.keys())
    return Repair(paired, dropped=len(messages) - (len(paired) - invented))


def repaired(messages: Iterable[Json]) -> list[Message]:
    """Any list of messages as a model can be given it: in the flat shape, and paired."""
    return repair(as_messages(messages)).messages

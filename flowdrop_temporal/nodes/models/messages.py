"""Translates between FlowDrop's flat messages and those of Pydantic AI."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from itertools import chain, count

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from flowdrop_temporal.core.values import MAX_DEPTH, Json, NotJsonError, dumps, loads
from flowdrop_temporal.nodes.conversations import ToolCall, declared_ids
from flowdrop_temporal.nodes.models.question import Question

_ASK_FOR_JSON = (
    "Give your final answer as one JSON value that fits this JSON Schema, "
    "with no other text and no code fence:\n"
)
_SENDABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
"""What both OpenAI and Anthropic take as a call's id."""


def outgoing(question: Question) -> list[ModelMessage]:
    """The conversation for the provider."""
    sent: list[ModelMessage] = []
    parts: list[ModelRequestPart] = []
    if system := _system_prompt(question):
        parts.append(SystemPromptPart(system))
    calls: dict[str, ToolCallPart] = {}
    for message in question.messages:
        role, text = message["role"], _encodable(message["content"])
        if role == "tool":
            call = calls[message["tool_call_id"]]
            parts.append(ToolReturnPart(call.tool_name, text, call.tool_call_id))
        elif role == "assistant":
            calls = {
                each["tool_call_id"]: _call_part(each) for each in message.get("tool_calls", ())
            }
            said: list[TextPart | ToolCallPart] = [TextPart(text)] if text.strip() else []
            said += calls.values()
            if said:
                sent += [ModelRequest(parts)] if parts else []
                sent.append(ModelResponse(said))
                parts = []
        elif role != "system" and text.strip():  # providers refuse a blank turn
            parts.append(UserPromptPart(text))
    return [*sent, ModelRequest(parts)] if parts else sent


def _system_prompt(question: Question) -> str:
    """All system text as one message, since many models' templates take only one, at the top.

    The schema is asked for in words. Servers that enforce one rule out tool calls, or most schemas.
    """
    texts = [question.system_prompt]
    texts += [each["content"] for each in question.messages if each["role"] == "system"]
    if question.output_schema:
        texts.append(_ASK_FOR_JSON + dumps(question.output_schema).decode())
    return _encodable("\n\n".join(text for text in texts if text.strip()))


def _call_part(call: ToolCall) -> ToolCallPart:
    """A call as providers take it again, also if the model made up its name or its arguments."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call["name"] or "unnamed")[:64]
    args, id = call["args"], call["tool_call_id"]
    text = dumps(args if isinstance(args, dict) else {"invalid_arguments": args}).decode()
    if not _SENDABLE_ID.fullmatch(id):
        id = hashlib.sha256(id.encode(errors="replace")).hexdigest()[:32]
    return ToolCallPart(name, text, id)


def _encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can hold and a request's UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def text_of(response: ModelResponse) -> str:
    return "".join(part.content for part in response.parts if isinstance(part, TextPart))


def calls_of(response: ModelResponse, question: Question) -> Iterator[ToolCall]:
    """The reply's tool calls, each with an id that nothing else in the conversation has.

    Some servers number their calls from 0 in each reply. Results are paired and buffers are
    cleared of repeats by id, so such a call would be lost.
    """
    used = {id for message in question.messages for id in declared_ids(message)}
    for part in response.tool_calls:
        own = part.tool_call_id.strip() or f"call_{secrets.token_hex(8)}"
        # `tool_calls.Batch` reads the model's own id from this form, to know a repeated call.
        id = next(k for k in chain([own], (f"{own}__{n}" for n in count(2))) if k not in used)
        used.add(id)
        name = part.tool_name.strip() or "unnamed"  # a blank one would get no answer
        yield ToolCall(name=name, args=_arguments(part.args), tool_call_id=id)


def _arguments(given: Json) -> Json:
    if not isinstance(given, str):
        return given or {}
    try:
        # The arguments have to fit into a message, and that into a node's output.
        parsed = loads(given, max_depth=MAX_DEPTH - 8) if given.strip() else {}
    except NotJsonError:
        return given
    return parsed if isinstance(parsed, dict) else given

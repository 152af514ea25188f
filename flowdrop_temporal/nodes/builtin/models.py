"""Nodes that make one call of a language model. They need the extra `agents`."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.expressions import to_text
from flowdrop_temporal.nodes.agent_memory import EARLIER_PORT, with_earlier
from flowdrop_temporal.nodes.builtin.loose_values import as_data, as_items
from flowdrop_temporal.nodes.builtin.ports import Hidden, Setting, internal, setting
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.conversations import Message, ToolCall, repaired
from flowdrop_temporal.nodes.decorator import Port, node
from flowdrop_temporal.nodes.models.question import Answer, Question

MIN_MASKED_KEY_CHARS = 12
"""A shorter key is masked only in errors. It is a word such as `ollama`, which a reply may use."""

_FENCED = re.compile(r"(?s)\s*```(?:json)?\s*\n(.*)\n\s*```\s*")

SystemPrompt = Annotated[Json, Port("systemPrompt")]
Temperature = Annotated[float, Field(ge=0), Port(connectable=False)]
MaxTokens = Annotated[int, Field(ge=1), setting("maxTokens")]


def _options(id: str, executor: str, label: str, streams: str) -> dict[str, Any]:
    """The retries wait for about two minutes in all, which outlasts a limit per minute."""
    retries = {"max_retries": 7, "retry_backoff": 1}
    traits = {"category": "models", "streams": streams, "text_use": "reads", **retries}
    return {"id": id, "executor": executor, "label": label, **traits}


class ReasonOutputs(TypedDict):
    text: str
    tool_calls: Hidden[list[ToolCall]]
    has_tool_calls: Hidden[bool]
    assistant_message: Hidden[dict[str, Json]]
    usage: Hidden[dict[str, int]]


@node(
    **_options(
        "flowdrop_node_processor_reason", "flowdrop_node_processor:reason", "Reason", "text"
    ),
    tool_role="takes",
)
async def reason(
    context: Context,
    messages: Json = [],
    system_prompt: SystemPrompt = "",
    model: Setting[str] = "",
    temperature: Temperature = 0,
    max_tokens: MaxTokens = 1024,
    operation_type: Setting[str] = "chat",
    output_schema: Setting[Json] = {},
    earlier: Annotated[Json, internal(EARLIER_PORT)] = None,
) -> ReasonOutputs:
    """Asks a model for its next turn: some text, or calls of its tools. It runs no tool."""
    schema = context.secrets.scrub(as_data("output_schema", output_schema, dict))
    conversations: Iterable[Json] = [messages]
    if earlier and context.task.node.part_of:  # only an agent names these
        conversations = await with_earlier(context, messages, earlier)
    system, tools = _shown(context, system_prompt), context.task.tools
    questions = (
        Question(system, _turns(context, "messages", each), temperature, max_tokens, tools, schema)
        for each in conversations
    )
    answer = await _ask_what_fits(context, model, questions)
    fenced = _FENCED.fullmatch(answer.text) if schema else None
    text, calls = fenced[1] if fenced else answer.text, answer.tool_calls
    said: JsonObject = {"role": "assistant", "content": text}
    return ReasonOutputs(
        text=text,
        tool_calls=calls,
        has_tool_calls=bool(calls),
        assistant_message=said | ({"tool_calls": calls} if calls else {}),
        usage=answer.usage.counts(),
    )


class ChatOutputs(TypedDict):
    response: str
    model: Hidden[str]
    provider: Hidden[str]
    temperature: Hidden[float]
    max_tokens: Hidden[int]
    tokens_used: Hidden[int]


async def _chat(
    context: Context,
    message: Json,
    history: Json = [],
    system_prompt: SystemPrompt = "",
    model: Setting[str] = "",
    temperature: Temperature = 0.7,
    max_tokens: MaxTokens = 1000,
) -> ChatOutputs:
    """Sends a message to a model, after the earlier turns in `history`, and gives its reply."""
    if not (text := _shown(context, message)).strip():
        raise NodeError("message is empty, so there is nothing to ask", code="validation")
    turns = [*_turns(context, "history", history), Message(role="user", content=text)]
    question = Question(_shown(context, system_prompt), turns, temperature, max_tokens)
    answer = await _ask(context, model, question)
    return ChatOutputs(
        response=answer.text,
        model=answer.usage.model or model,
        provider=answer.provider,
        temperature=temperature,
        max_tokens=max_tokens,
        tokens_used=answer.usage.input_tokens + answer.usage.output_tokens,
    )


# The add-on module has shipped one node under three names.
chat, chat_model, simple_chat = (
    node(**_options(f"flowdrop_ai_provider_{id}", f"flowdrop_ai_provider:{id}", label, "response"))(
        _chat
    )
    for id, label in (
        ("chat", "Chat"),
        ("chat_model", "Chat model"),
        ("simple_chat", "Simple chat"),
    )
)


def _shown(context: Context, value: Json) -> str:
    """The value as text for a model, which sees secrets only masked."""
    shown: str = context.secrets.scrub(to_text(context.secrets.scrub(value)))
    return shown


def _turns(context: Context, port: str, given: Json) -> list[Message]:
    """The conversation, from a list of messages or from one, with its secrets masked."""
    is_one = isinstance(given, dict) and "role" in given
    turns = repaired([given] if is_one else as_items(port, given))
    for turn in turns:
        turn["content"] = context.secrets.scrub(turn["content"])
        for call in turn.get("tool_calls", ()):
            call["args"] = context.secrets.scrub(call["args"])
    return turns


async def _ask_what_fits(context: Context, name: str, questions: Iterable[Question]) -> Answer:
    """Ask the first of the questions that the model does not refuse as too long."""
    for question in questions:
        try:
            return await _ask(context, name, question)
        except NodeError as error:
            if error.code != "context_too_long" or context.progress.usage:
                raise
            refusal = error
    raise refusal


async def _ask(context: Context, name: str, question: Question) -> Answer:
    if not any(each["role"] != "system" and each["content"].strip() for each in question.messages):
        raise NodeError("it has no message to send to the model", code="validation")
    connection = await context.models.connection(name.strip())
    from flowdrop_temporal.nodes.models.calling import call  # which `connection` has loaded

    key = connection.key or ""
    if len(key) >= MIN_MASKED_KEY_CHARS:
        context.secrets.protect(key)
        context.progress.key = key
    context.progress.scrub = context.secrets.scrub
    try:
        return await call(connection.model, question, context.progress, context.run.max_bytes)
    except Exception:
        if key:
            context.secrets.protect(key)
        raise

"""Makes one streamed call of a model. The engine retries it, so the provider's SDK does not."""

from dataclasses import replace
from itertools import count

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import AgentRunError, UserError
from pydantic_ai.messages import (
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.core.values import JsonSchema
from flowdrop_temporal.graph.plan import Tool
from flowdrop_temporal.jobs.usage import Usage
from flowdrop_temporal.nodes.models import failures, messages, reply_limit
from flowdrop_temporal.nodes.models.question import Answer, Progress, Question
from flowdrop_temporal.telemetry import gen_ai, traces

_HEADERS = {"anthropic": {"anthropic-version": "2023-06-01"}}
"""Later versions of Anthropic's API take no temperature, which authors set."""


async def call(model: Model, question: Question, progress: Progress, max_bytes: int) -> Answer:
    """Ask the model. `progress` gets its text as that comes, and then what the call has used."""
    name = model.model_name
    with gen_ai.chat_span(
        model.system, name, model.base_url, question.temperature, question.max_tokens
    ) as span:
        response, limit = await _within_limit(model, question, progress, max_bytes)
        failure = failures.of_reply(response, name, question.max_tokens, limit)
        if not (failure or _has_ended(model, response)):
            raise failures.broken_off(name)
        used = response.usage
        progress.usage = Usage(
            1, used.input_tokens, used.output_tokens, response.model_name or name
        )
        gen_ai.record_reply(
            span, progress.usage, response.provider_response_id, response.finish_reason
        )
        gen_ai.count_tokens(model.system, name, progress.usage)
        text, calls = messages.text_of(response), list(messages.calls_of(response, question))
        if gen_ai.takes_messages(span):
            system = [{"role": "system", "content": question.system_prompt}]
            sent = [*(system if question.system_prompt else []), *question.messages]
            reply = {
                "role": "assistant",
                "content": progress.scrub(text),
                "tool_calls": [{**each, "args": progress.scrub(each["args"])} for each in calls],
            }
            gen_ai.record_messages(span, sent, reply, response.finish_reason)
        if failure:
            raise failure
    return Answer(text, calls, model.system, progress.usage)


async def _within_limit(
    model: Model, question: Question, progress: Progress, max_bytes: int
) -> tuple[ModelResponse, int]:
    """The reply, and the limit on its tokens that the provider took."""
    for refusals in count():
        try:
            return await _streamed(model, question, progress, max_bytes), question.max_tokens
        except (AgentRunError, UserError) as error:
            failure = failures.of_exception(error, model.model_name)
        limit = reply_limit.lowered(question.max_tokens, str(failure))
        if not limit or progress.pieces or refusals == reply_limit.MAX_LOWERINGS:
            break
        question = replace(question, max_tokens=limit)
    raise failure


async def _streamed(
    model: Model, question: Question, progress: Progress, max_bytes: int
) -> ModelResponse:
    settings = ModelSettings(
        temperature=question.temperature,
        max_tokens=question.max_tokens,
        max_retries=0,
        extra_headers=traces.trace_headers() | _HEADERS.get(model.system, {}),
    )
    tools = ModelRequestParameters(function_tools=[_definition(each) for each in question.tools])
    sent, size = messages.outgoing(question), 0
    # Pydantic AI's own spans would hold the messages' text.
    async with model_request_stream(
        model, sent, model_settings=settings, model_request_parameters=tools, instrument=False
    ) as stream:
        async for event in stream:
            match event:
                case PartStartEvent(part=TextPart(content=piece)):
                    pass
                case PartDeltaEvent(delta=TextPartDelta(content_delta=piece)):
                    pass
                case _:
                    continue
            if (size := size + len(piece)) > max_bytes:
                raise NodeError(too_large("the reply", size, max_bytes), code="value_too_large")
            if not question.output_schema:  # half of a JSON value is of no use to a reader
                progress.pieces.append(piece)
        return stream.get()


def _definition(tool: Tool) -> ToolDefinition:
    """Not strict, as that mode refuses open objects. The tool's job checks its own arguments."""
    schema: JsonSchema = {"type": "object", "properties": {}, **tool.parameters}
    # llama.cpp takes the empty schema for that of an object, and lets the model write nothing else.
    schema["properties"] = {
        name: {"description": "Any JSON value"} if each == {} else each
        for name, each in schema["properties"].items()
    }
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=schema, strict=False
    )


def _has_ended(model: Model, response: ModelResponse) -> bool:
    """Whether the provider said that its reply was over. A proxy can close a stream cleanly."""
    if isinstance(model, OpenAIChatModel):  # which takes a missing reason for `stop`
        is_told = "finish_reason" in (response.provider_details or {})
    else:
        is_told = response.state == "complete"
    return is_told and response.finish_reason != "error"

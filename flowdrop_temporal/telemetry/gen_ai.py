"""Spans of model calls, by OpenTelemetry's conventions for generative AI."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import urlsplit

from opentelemetry.trace import Span, SpanKind

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.jobs.usage import Usage
from flowdrop_temporal.telemetry import metrics, traces


@contextmanager
def chat_span(
    provider: str, model: str, base_url: str | None, temperature: float, max_tokens: int
) -> Iterator[Span]:
    """The span of one call, under that of its job."""
    server = urlsplit(base_url or "")
    with traces.span(f"chat {model}", {}, kind=SpanKind.CLIENT) as span:
        traces.describe(
            span,
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": provider,
                "gen_ai.request.model": model,
                "gen_ai.request.temperature": float(temperature),
                "gen_ai.request.max_tokens": max_tokens,
                "server.address": server.hostname,
                "server.port": server.port or {"http": 80, "https": 443}.get(server.scheme),
            },
        )
        try:
            yield span
        except NodeError as error:
            traces.mark_failed(span, error.code)
            raise


def count_tokens(provider: str, model: str, usage: Usage) -> None:
    call = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
    }
    for type, tokens in (("input", usage.input_tokens), ("output", usage.output_tokens)):
        metrics.model_tokens.record(tokens, call | {"gen_ai.token.type": type})


def takes_messages(span: Span) -> bool:
    """Whether the operator has asked for the text of messages, by the conventions' variable."""
    asked = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return asked.lower() in ("true", "span_only", "span_and_event") and span.is_recording()


def record_messages(
    span: Span, sent: Sequence[Json], reply: Json, finish_reason: str | None
) -> None:
    """Record messages in FlowDrop's flat shape, whose secrets have been masked."""
    received = {**_in_parts(reply), "finish_reason": finish_reason or "stop"}
    span.set_attribute("gen_ai.input.messages", dumps([*map(_in_parts, sent)]).decode())
    span.set_attribute("gen_ai.output.messages", dumps([received]).decode())


def _in_parts(message: Json) -> Json:
    text, id = message["content"], message.get("tool_call_id")
    parts: list[Json] = [{"type": "text", "content": text}] if text else []
    if id:
        parts = [{"type": "tool_call_response", "id": id, "response": text}]
    parts += (
        {"type": "tool_call", "id": k["tool_call_id"], "name": k["name"], "arguments": k["args"]}
        for k in message.get("tool_calls", ())
    )
    return {"role": message["role"], "parts": parts}


def record_reply(span: Span, usage: Usage, id: str | None, finish_reason: str | None) -> None:
    traces.describe(
        span,
        {
            "gen_ai.response.id": id,
            "gen_ai.response.model": usage.model,
            "gen_ai.response.finish_reasons": [finish_reason] if finish_reason else None,
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
        },
    )

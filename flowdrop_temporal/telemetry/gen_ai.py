"""Spans of model calls, by OpenTelemetry's conventions for generative AI. They hold no message."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from opentelemetry.trace import Span, SpanKind

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.jobs.usage import Usage
from flowdrop_temporal.telemetry import traces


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

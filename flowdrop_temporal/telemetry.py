"""One trace for a run, and one span for each of its jobs.

The trace's root is the span that starts the run. Its `traceparent` travels in the run's own
messages, and every other span is made inside an activity. Workflow code makes none, so a replay
cannot repeat a span, and any tracer provider will do. Attributes hold ids and codes, never data.
"""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from flowdrop_temporal import metrics
from flowdrop_temporal.graph.jobs import RunInfo, Task
from flowdrop_temporal.graph.plan import Plan

_tracer = trace.get_tracer("flowdrop_temporal")
_w3c = TraceContextTextMapPropagator()
_job = ContextVar("job", default=("", ""))


def trace_headers() -> dict[str, str]:
    """`traceparent` for the current span, to send on an outbound call."""
    headers: dict[str, str] = {}
    _w3c.inject(headers)
    return headers


def traceparent() -> str | None:
    return trace_headers().get("traceparent")


@contextmanager
def span(
    name: str,
    attributes: Mapping[str, str | int],
    *,
    parent: str | None = None,
    kind: SpanKind = SpanKind.INTERNAL,
    since: float | None = None,
    linked_to: str | None = None,
) -> Iterator[Span]:
    """A span under `parent`, or under the current one. Exceptions may hold data, so stay out."""
    linked = trace.get_current_span(_w3c.extract({"traceparent": linked_to or ""}))
    with _tracer.start_as_current_span(
        name,
        context=_w3c.extract({"traceparent": parent}) if parent else None,
        kind=kind,
        links=[trace.Link(linked.get_span_context())] if linked_to else None,
        attributes={f"flowdrop.{key}": value for key, value in attributes.items()},
        start_time=int(since * 1e9) if since else None,
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        yield current


def run_span(plan: Plan, run_id: str) -> AbstractContextManager[Span]:
    return span(f"run {plan.name}", {"run_id": run_id, "workflow_id": plan.workflow_id})


def without_span() -> AbstractContextManager[Span]:
    return trace.use_span(trace.INVALID_SPAN)


@contextmanager
def job_span(run: RunInfo, task: Task) -> Iterator[Span]:
    """The job's span or, if the job has an interrupt, a span under it for the call or the wait."""
    step, waited = task.step, task.answered or task.consent
    ids: dict[str, str | int] = {"run_id": run.run_id, "job_id": task.job_id}
    if task.calling:
        ids["interrupt_id"] = task.calling.id
        parent = task.calling.traceparent or run.traceparent
        opened = span(f"call {step.label}", ids, parent=parent, kind=SpanKind.CLIENT)
    elif waited:
        ids["interrupt_id"] = waited.waiting.id
        parent = waited.waiting.traceparent or run.traceparent
        opened = span(f"wait {step.label}", ids, parent=parent, since=waited.since)
    else:
        ids |= {"workflow_id": run.workflow_id, "node_id": step.id, "node_type_id": step.type}
        opened = span(step.label, {**ids, "attempt": task.attempt}, parent=run.traceparent)
    token, began = _job.set((run.run_id, step.id)), time.monotonic()
    try:
        with opened as current:
            yield current
    finally:
        _job.reset(token)
        metrics.job_duration.record(time.monotonic() - began, {"node_type_id": step.type})


class LogIds(logging.Filter):
    """Put it on a handler, and each record has `run_id`, `node_id` and `trace_id`.

    They are empty outside a job.
    """

    def filter(self, record: logging.LogRecord) -> bool:
        (run_id, node_id), context = _job.get(), trace.get_current_span().get_span_context()
        trace_id = f"{context.trace_id:032x}" if context.is_valid else ""
        for name, id in (("run_id", run_id), ("node_id", node_id), ("trace_id", trace_id)):
            vars(record).setdefault(name, id)
        return True


def mark_failed(current: Span, code: str) -> None:
    current.set_status(StatusCode.ERROR)
    current.set_attribute("error.type", code)


@contextmanager
def continuing(headers: Mapping[str, str]) -> Iterator[None]:
    """Go on with the caller's trace, unless the team's own instrumentation already does."""
    if trace.get_current_span().get_span_context().is_valid:
        yield
    else:
        with trace.use_span(
            trace.get_current_span(_w3c.extract(headers)),
            record_exception=False,
            set_status_on_exception=False,
        ):
            yield

"""One trace for a run, and one span for each of its jobs.

The trace's root is the span that starts the run. Its `traceparent` and `tracestate` travel in the
run's own messages. No span stays open across a wait, so no span depends on one worker's life: a
job's span is made inside its activity, and a wait's span is recorded once the wait is over. Any
tracer provider will do.
"""

import itertools
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache

from opentelemetry import trace
from opentelemetry.context import Context, attach, detach
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import AttributeValue

from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.tasks import RunInfo, Task
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.jobs.waits import Wait
from flowdrop_temporal.telemetry import metrics

_tracer = trace.get_tracer("flowdrop_temporal")
_w3c = TraceContextTextMapPropagator()
_job = ContextVar("job", default=("", ""))
_labels: ContextVar[Mapping[str, str] | None] = ContextVar("labels", default=None)


def trace_headers() -> dict[str, str]:
    """`traceparent` and any `tracestate` of the current span, to send on an outbound call."""
    headers: dict[str, str] = {}
    _w3c.inject(headers)
    return headers


def traceparent() -> str | None:
    return trace_headers().get("traceparent")


def trace_headers_of(run: RunInfo) -> dict[str, str]:
    """The run's trace headers, for an outbound call that belongs to no job, such as a webhook."""
    headers: dict[str, str] = {}
    _w3c.inject(headers, _context_of(run.traceparent, run.tracestate))
    return headers


@contextmanager
def span(
    name: str,
    attributes: Mapping[str, str | int],
    *,
    parent: Context | None = None,
    kind: SpanKind = SpanKind.INTERNAL,
    linked_to: str | None = None,
) -> Iterator[Span]:
    """A span under `parent`, or under the current one.

    Exceptions are not recorded, because they may hold users' data.
    """
    with _tracer.start_as_current_span(
        _text(name),
        context=parent,
        kind=kind,
        links=_links(linked_to),
        attributes=_prefixed(attributes) | _of_labels(_labels.get()),
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        yield current


@lru_cache(maxsize=256)  # the jobs of a burst all have one parent
def _context_of(traceparent: str, tracestate: str | None = None) -> Context:
    trace_id = traceparent[3:35]
    if traceparent.endswith(f"-0000{trace_id[-12:]}-01") and not _is_sampled(int(trace_id, 16)):
        traceparent = traceparent.removesuffix("01") + "00"
    return _w3c.extract({"traceparent": traceparent, "tracestate": tracestate or ""})


def _is_sampled(trace_id: int) -> bool:
    """Whether this process would sample a new trace with this id.

    Workflow code cannot ask the sampler itself, since a replay might get another answer.
    """
    provider = trace.get_tracer_provider()
    provider = getattr(provider, "_tracer_provider", provider)  # Temporal's provider wraps one
    sampler = getattr(provider, "sampler", None)
    return not sampler or sampler.should_sample(Context(), trace_id, "run").decision.is_sampled()


def _links(traceparent: str | None) -> list[trace.Link]:
    if not traceparent:
        return []
    linked = trace.get_current_span(_context_of(traceparent))
    return [trace.Link(linked.get_span_context())]


def _prefixed(attributes: Mapping[str, str | int]) -> dict[str, str | int]:
    return {
        f"flowdrop.{key}": _text(v) if isinstance(v, str) else v for key, v in attributes.items()
    }


def _of_labels(labels: Mapping[str, str] | None) -> dict[str, str | int]:
    return {f"flowdrop.label.{name}": value for name, value in labels.items()} if labels else {}


def _text(text: str) -> str:
    """Shorten text, and replace lone surrogates, for which an exporter drops its whole batch."""
    return text[:255].encode(errors="replace").decode()


@contextmanager
def run_span(plan: Plan, run_id: str, labels: Mapping[str, str]) -> Iterator[Span]:
    ids = {"run_id": run_id, "workflow_id": plan.workflow_id}
    with _labelled(labels), span(f"run {plan.name}", ids) as root:
        yield root


def without_span() -> AbstractContextManager[Span]:
    return trace.use_span(trace.INVALID_SPAN)


@contextmanager
def job_span(run: RunInfo, task: Task) -> Iterator[Span]:
    """Open the job's span or, for its outbound call or its work after a wait, a child of that."""
    waited = task.answered or task.consent
    wait = task.calling or (waited.waiting if waited else None)
    parent = _context_of((wait and wait.traceparent) or run.traceparent, run.tracestate)
    token, began = _job.set((run.run_id, task.node.id)), time.monotonic()
    try:
        if not _has_provider():
            # Nothing would record a span, and opening one takes longer than most pure jobs do.
            # The parent is still made current, for outbound calls and logs.
            attached = attach(trace.set_span_in_context(trace.get_current_span(parent)))
            try:
                yield trace.INVALID_SPAN
            finally:
                detach(attached)
        else:
            with _labelled(run.labels), _task_span(run, task, wait, parent) as current:
                yield current
    finally:
        _job.reset(token)
        metrics.job_duration.record(time.monotonic() - began, {"node_type_id": task.node.type})


@contextmanager
def _labelled(labels: Mapping[str, str]) -> Iterator[None]:
    """Put the labels on each span that is opened meanwhile, such as that of a model's call."""
    token = _labels.set(labels)
    try:
        yield
    finally:
        _labels.reset(token)


def _has_provider() -> bool:
    return type(trace.get_tracer_provider()) is not trace.ProxyTracerProvider


@contextmanager
def _task_span(run: RunInfo, task: Task, wait: Wait | None, parent: Context) -> Iterator[Span]:
    node = task.node
    ids: dict[str, str | int] = {"run_id": run.run_id, "job_id": task.job_id}
    if not wait:
        ids |= {"workflow_id": run.workflow_id, "node_id": node.id, "node_type_id": node.type}
        opened = span(node.label, {**ids, "attempt": task.attempt}, parent=parent)
    elif task.calling:
        ids["interrupt_id"] = wait.id
        opened = span(f"call {node.label}", ids, parent=parent, kind=SpanKind.CLIENT)
    else:
        ids["interrupt_id"] = wait.id
        opened = span(f"resume {node.label}", {**ids, "attempt": task.attempt}, parent=parent)
    with opened as current:
        if task.tool and not task.calling:
            current.set_attribute("gen_ai.operation.name", "execute_tool")
            describe(current, {"gen_ai.tool.name": task.tool, "gen_ai.tool.call.id": task.call_id})
        yield current


@lru_cache(maxsize=4096)
def _times_recorded(*_: str) -> Iterator[int]:
    """A counter for each key, so that an end or a wait is recorded only once.

    Temporal may reject a workflow task and run it again, and the SDK does not call that a replay.
    """
    return itertools.count()


def record_end(run: RunInfo, outcome: str) -> None:
    if not next(_times_recorded(run.key)):
        metrics.count_runs(run.workflow_id, outcome)


def record_wait(run: RunInfo, label: str, waiting: Wait, since: float, verdict: Verdict) -> None:
    """Record a finished wait as a span under the job's, linked to the span of the answer."""
    if next(_times_recorded(run.key, waiting.id)):
        return
    ids = {"run_id": run.run_id, "interrupt_id": waiting.id, "interrupt_type": waiting.type}
    wait = _tracer.start_span(
        _text(f"wait {label}"),
        context=_context_of(waiting.traceparent or run.traceparent, run.tracestate),
        links=_links(verdict.traceparent),
        attributes=_prefixed({**ids, "interrupt_status": verdict.status}) | _of_labels(run.labels),
        start_time=int(since * 1e9),
    )
    if verdict.status == "expired":
        mark_failed(wait, "expired")
        metrics.expiries.add(1, {"workflow_id": run.workflow_id})
    wait.end(int(max(since, verdict.at) * 1e9))


class LogIds(logging.Filter):
    """A filter for a log handler that adds `run_id`, `node_id` and `trace_id` to each record.

    They are empty outside a job.
    """

    def filter(self, record: logging.LogRecord) -> bool:
        (run_id, node_id), context = _job.get(), trace.get_current_span().get_span_context()
        trace_id = f"{context.trace_id:032x}" if context.is_valid else ""
        for name, id in (("run_id", run_id), ("node_id", node_id), ("trace_id", trace_id)):
            vars(record).setdefault(name, id)
        return True


def describe(current: Span, attributes: Mapping[str, AttributeValue | None]) -> None:
    """Set those of the attributes that have a value, under their own names."""
    for key, value in attributes.items():
        if value is not None:
            current.set_attribute(key, _text(value) if isinstance(value, str) else value)


def mark_failed(current: Span, code: str) -> None:
    current.set_status(StatusCode.ERROR)
    current.set_attribute("error.type", _text(code))


@contextmanager
def continuing(headers: Mapping[str, list[str]]) -> Iterator[None]:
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

"""A run that was started on one release replays as it ran on any later one."""

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from temporalio.contrib.opentelemetry import TracingInterceptor

from flowdrop_temporal.jobs.waits import KINDS
from flowdrop_temporal.telemetry import traces
from flowdrop_temporal.worker.plugin import WORKFLOWS
from tests.replay.record import type_of
from tests.replay.recordings import (
    HISTORIES,
    expected_path,
    histories_in,
    load,
    put_blobs,
    replayed,
)
from tests.replay.scenarios import SCENARIOS

FILES = sorted(HISTORIES.glob("*/*.json.gz"))
TRACED = {each.__name__ for each in SCENARIOS if each.traced}


def name_of(path):
    return f"{path.parent.name}/{path.name}"


@pytest.mark.parametrize("path", FILES, ids=name_of)
async def test_a_recorded_history_replays_to_the_same_events_and_result(path, tmp_path):
    expected = load(expected_path(path))
    put_blobs(expected["blobs"], tmp_path)
    assert await replayed(path, tmp_path) == expected["executions"]


@pytest.mark.parametrize(
    "path",
    [path for path in FILES if path.name.split(".")[0].removesuffix("-traced") in TRACED],
    ids=name_of,
)
async def test_a_replay_with_tracing_is_the_same_and_makes_no_span(path, tmp_path, monkeypatch):
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(traces, "_tracer", tracer := provider.get_tracer("replay"))

    shown = await replayed(path, tmp_path, [TracingInterceptor(tracer)])

    assert shown == load(expected_path(path))["executions"]
    assert not spans.get_finished_spans()


def test_the_newest_recordings_have_every_workflow_and_wait():
    newest = FILES[-1].parent
    histories = [each for path in FILES if path.parent == newest for each in histories_in(path)]
    assert set(map(type_of, histories)) == set(WORKFLOWS)

    everything = b"".join(e.SerializeToString() for each in histories for e in each.events)
    for type in KINDS:
        assert f'"type":"{type}"'.encode() in everything, type

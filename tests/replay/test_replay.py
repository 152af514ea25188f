"""A run that was started on one release finishes on any later one."""

import gzip
import json
from pathlib import Path
from typing import get_args

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from temporalio.client import WorkflowHistory
from temporalio.contrib.opentelemetry import TracingInterceptor
from temporalio.worker import Interceptor, Replayer, WorkflowInboundInterceptor

from flowdrop_temporal import telemetry
from flowdrop_temporal.durable.plugin import WORKFLOWS
from flowdrop_temporal.graph.jobs import HumanType, InterruptType
from tests.replay.record import FOLDER

FILES = sorted(Path(__file__).with_name("histories").glob("*/*.json.gz"))


def read(path):
    pairs = json.loads(gzip.decompress(path.read_bytes()))
    return [WorkflowHistory.from_json(id, history) for id, history in pairs]


class Results(Interceptor):
    """A replay compares commands, but not the values in them."""

    def __init__(self):
        self.returned = []

    def workflow_interceptor_class(self, input):
        returned = self.returned

        class Inbound(WorkflowInboundInterceptor):
            async def execute_workflow(self, input):
                returned.append(result := await super().execute_workflow(input))
                return result

        return Inbound


@pytest.mark.parametrize("tracing", ["tracing off", "tracing on"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
async def test_a_recorded_history_replays_to_the_same_result(path, tracing, monkeypatch):
    spans, results = InMemorySpanExporter(), Results()
    interceptors = [results]
    if tracing == "tracing on":
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(spans))
        monkeypatch.setattr(telemetry, "_tracer", tracer := provider.get_tracer("replay"))
        interceptors.append(TracingInterceptor(tracer))
    replayer = Replayer(
        workflows=list(WORKFLOWS.values()), interceptors=interceptors, debug_mode=True
    )

    for history in read(path):
        await replayer.replay_workflow(history)
        completed = history.events[-1].workflow_execution_completed_event_attributes
        if recorded := b"".join(each.data for each in completed.result.payloads):
            assert json.loads(results.returned[-1].payload.data) == json.loads(recorded)
    assert not spans.get_finished_spans()


def test_this_engine_version_has_histories_of_every_workflow_and_wait():
    histories = [each for path in FOLDER.glob("*.gz") for each in read(path)]
    started = [each.events[0].workflow_execution_started_event_attributes for each in histories]
    assert {each.workflow_type.name for each in started} == set(WORKFLOWS)

    everything = b"".join(e.SerializeToString() for each in histories for e in each.events)
    _, others = get_args(InterruptType)
    for type in {*get_args(HumanType), *get_args(others)}:
        assert f'"type":"{type}"'.encode() in everything, type

"""For `FLOWDROP_CLIENT` and `--nodes`: a team that sets OpenTelemetry up itself."""

import logging
import os

from opentelemetry import metrics, trace
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from temporalio import client, worker, workflow

from flowdrop_temporal import node
from flowdrop_temporal.protocol.names import RUN_WORKFLOW


@node
def work() -> None:
    trace.get_tracer("team").start_span("query").end()


async def connect():
    provider = TracerProvider(resource=Resource({"service.name": "theirs"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    metrics.set_meter_provider(MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())]))
    return await client.Client.connect(os.environ["TEMPORAL_ADDRESS"])


async def connect_and_lose_a_last_task():
    """As when Temporal rejects a run's last workflow task, since a signal has come meanwhile."""
    losses = [RuntimeError("lost on purpose")]

    class Inbound(worker.WorkflowInboundInterceptor):
        async def execute_workflow(self, input):
            try:
                return await super().execute_workflow(input)
            finally:  # a cancelled run ends with an exception
                if losses and workflow.info().workflow_type == RUN_WORKFLOW:
                    raise losses.pop()

    class Losing(client.Interceptor, worker.Interceptor):
        def workflow_interceptor_class(self, input):
            return Inbound

    logging.getLogger("temporalio").setLevel(logging.ERROR)
    return await client.Client.connect(os.environ["TEMPORAL_ADDRESS"], interceptors=[Losing()])

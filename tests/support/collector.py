"""An OTLP receiver on loopback, over HTTP and over gRPC, which keeps what it is sent."""

from contextlib import AsyncExitStack
from dataclasses import dataclass

import grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from tests.support.remote import Remote


@dataclass(frozen=True)
class Span:
    """Ids are in hex, and times in nanoseconds."""

    name: str
    trace: str
    id: str
    parent: str
    links: list[str]
    attributes: dict
    service: str
    has_failed: bool
    start: int
    end: int


def _values(pairs):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in pairs}


class Collector:
    def __init__(self):
        self.spans = []
        self.received = b""
        self._points = {}  # the latest of each series

    async def __aenter__(self):
        self._stack = AsyncExitStack()
        http, server = await self._stack.enter_async_context(Remote()), grpc.aio.server()
        for path, service, take in (
            ("/v1/traces", "trace.v1.TraceService", self._take_spans),
            ("/v1/metrics", "metrics.v1.MetricsService", self._take_points),
        ):
            self._serve(http, path, server, f"opentelemetry.proto.collector.{service}", take)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        self._stack.push_async_callback(server.stop, None)
        self.over_http = {"OTEL_EXPORTER_OTLP_ENDPOINT": http.url}
        self.over_grpc = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        }
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    def named(self, name):
        [span] = [each for each in self.spans if each.name == name]
        return span

    def total(self, name, **attributes):
        """Of a counter or a gauge, over all processes; of a histogram, its count."""
        return sum(
            value
            for (metric, _, labels), value in self._points.items()
            if metric == name and attributes.items() <= labels
        )

    def _serve(self, http, path, server, service, take):
        async def by_grpc(request, context):
            self.received += request
            take(request)
            return b""

        async def by_http(call):
            call.reply(body=await by_grpc(call.body, None))

        http.on(path, by_http)
        export = {"Export": grpc.unary_unary_rpc_method_handler(by_grpc)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, export)])

    def _take_spans(self, request):
        for resource in traces.ExportTraceServiceRequest.FromString(request).resource_spans:
            self.spans += [
                Span(
                    span.name,
                    span.trace_id.hex(),
                    span.span_id.hex(),
                    span.parent_span_id.hex(),
                    [link.span_id.hex() for link in span.links],
                    _values(span.attributes),
                    _values(resource.resource.attributes)["service.name"],
                    span.status.code == Status.STATUS_CODE_ERROR,
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                )
                for scope in resource.scope_spans
                for span in scope.spans
            ]

    def _take_points(self, request):
        for resource in metrics.ExportMetricsServiceRequest.FromString(request).resource_metrics:
            for metric in (each for scope in resource.scope_metrics for each in scope.metrics):
                kind = metric.WhichOneof("data")
                for point in getattr(metric, kind).data_points:
                    since = None if kind == "gauge" else point.start_time_unix_nano
                    series = (metric.name, since, frozenset(_values(point.attributes).items()))
                    self._points[series] = point.count if kind == "histogram" else point.as_int

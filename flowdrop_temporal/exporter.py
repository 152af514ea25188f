"""Exports traces and metrics over OTLP, as the `OTEL_*` variables say. Needs the extra `otlp`."""

import os
from importlib import import_module
from typing import Any, Literal

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.telemetry.metrics import are_collected

_PACKAGES = {"grpc": "grpc", "http/protobuf": "http"}
_CLASSES = {
    "TRACES": ("trace_exporter", "OTLPSpanExporter"),
    "METRICS": ("metric_exporter", "OTLPMetricExporter"),
}


def export_telemetry() -> None:
    """Install the providers that the program lacks. They flush when it ends.

    With no endpoint set nothing is exported, but outbound calls still carry `traceparent`.
    """
    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        resource = resource.merge(Resource({SERVICE_NAME: "flowdrop-temporal"}))
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        provider = TracerProvider(resource=resource)
        if spans := exporter("TRACES"):
            provider.add_span_processor(BatchSpanProcessor(spans))
        trace.set_tracer_provider(provider)
    if not are_collected() and (points := exporter("METRICS")):
        metrics.set_meter_provider(MeterProvider([PeriodicExportingMetricReader(points)], resource))


def exporter(signal: Literal["TRACES", "METRICS"], **options: Any) -> Any:
    """The OTLP exporter that the `OTEL_*` variables describe, or None if they ask for none."""

    def variable(name: str) -> str:
        specific = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}")
        return specific or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")

    endpoint = variable("ENDPOINT")
    if "otlp" not in (os.environ.get(f"OTEL_{signal}_EXPORTER") or ("otlp" if endpoint else "")):
        return None
    usual = "grpc" if endpoint.rstrip("/").endswith(":4317") else "http/protobuf"
    if not (package := _PACKAGES.get(variable("PROTOCOL") or usual)):
        raise SettingsError("OTEL_EXPORTER_OTLP_PROTOCOL must be grpc or http/protobuf")
    module, name = _CLASSES[signal]
    found = import_module(f"opentelemetry.exporter.otlp.proto.{package}.{module}")
    return getattr(found, name)(**options)

"""Exports traces over OTLP, as the standard `OTEL_*` variables say. Needs the extra `otlp`."""

import os
from importlib import import_module

from opentelemetry import trace
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from flowdrop_temporal.errors import SettingsError

_EXPORTERS = {"grpc": "grpc", "http/protobuf": "http"}


def export_traces() -> None:
    """Install a tracer provider, unless the program has one. It flushes when the program ends.

    With no endpoint set nothing is exported, but outbound calls still carry `traceparent`.
    """
    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return
    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        resource = resource.merge(Resource({SERVICE_NAME: "flowdrop-temporal"}))
    provider = TracerProvider(resource=resource)

    endpoint = _variable("ENDPOINT")
    if "otlp" in (os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if endpoint else "")):
        usual = "grpc" if endpoint.rstrip("/").endswith(":4317") else "http/protobuf"
        if not (kind := _EXPORTERS.get(_variable("PROTOCOL") or usual)):
            raise SettingsError("OTEL_EXPORTER_OTLP_PROTOCOL must be grpc or http/protobuf")
        module = import_module(f"opentelemetry.exporter.otlp.proto.{kind}.trace_exporter")
        provider.add_span_processor(BatchSpanProcessor(module.OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def _variable(name: str) -> str:
    specific = os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}")
    return specific or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")

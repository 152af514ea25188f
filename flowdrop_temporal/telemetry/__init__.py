"""OpenTelemetry traces and metrics. `flowdrop_temporal.exporter` sends them out."""

"""Our metrics. They go to the program's OpenTelemetry meter provider, if it has one."""

from opentelemetry import metrics

_meter = metrics.get_meter("flowdrop_temporal")

_runs = _meter.create_counter("flowdrop.runs", "{run}", "Runs that ended, by outcome")
job_duration = _meter.create_histogram(
    "flowdrop.job.duration",
    "s",
    "How long a node ran, without its waits",
    explicit_bucket_boundaries_advisory=[0.001, 0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600],
)
open_waits = _meter.create_gauge("flowdrop.waits.open", "{wait}", "Waits that are open, by kind")
expiries = _meter.create_counter("flowdrop.waits.expired", "{wait}", "Waits that ran out of time")
refused_callbacks = _meter.create_counter(
    "flowdrop.callbacks.refused", "{callback}", "Callbacks that were refused, by code"
)
model_tokens = _meter.create_histogram(
    "gen_ai.client.token.usage",
    "{token}",
    "Tokens of one call of a model, in and out",
    explicit_bucket_boundaries_advisory=[4**power for power in range(14)],
)


def count_runs(workflow_id: str, outcome: str, count: int = 1) -> None:
    _runs.add(count, {"workflow_id": workflow_id, "outcome": outcome})


def are_collected() -> bool:
    """Whether a real meter provider is installed. The API's placeholders have no `shutdown`."""
    return hasattr(metrics.get_meter_provider(), "shutdown")

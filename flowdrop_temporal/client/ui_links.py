"""Where a person can look at a run in other tools."""

from urllib.parse import quote

from flowdrop_temporal.client.flowdrop import FlowDrop


def ui_link(flowdrop: FlowDrop, run_id: str) -> str | None:
    """The run's page in Temporal's UI, if we know where that is."""
    base, address = flowdrop.settings.ui_url, flowdrop.client.service_client.config.target_host
    host, _, port = address.rpartition(":")
    if not base and host.endswith((".tmprl.cloud", ".api.temporal.io")):
        base = "https://cloud.temporal.io"
    elif not base and host in ("localhost", "127.0.0.1") and port.isdigit():
        base = f"http://{host}:{int(port) + 1000}"  # the default of `temporal server start-dev`
    page = f"namespaces/{quote(flowdrop.client.namespace)}/workflows/{quote(run_id, safe='')}"
    return base and f"{base}/{page}"


def trace_link(flowdrop: FlowDrop, traceparent: str | None) -> str | None:
    """`FLOWDROP_TRACE_URL` with the trace's id in place of `{trace_id}`, or else at its end."""
    if not (traceparent and (template := flowdrop.settings.trace_url)):
        return None
    if "{trace_id}" not in template:
        template += "{trace_id}"
    return template.replace("{trace_id}", traceparent.split("-")[1])

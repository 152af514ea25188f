"""A job as a row of the timeline or of a conversation."""

from flowdrop_temporal.api.replies import JobRow
from flowdrop_temporal.client.records import JobRecord

ERROR_CHARS = 200


def job_row(job: JobRecord) -> JobRow:
    metadata = job.metadata
    error = job.error_message or metadata.get("last_error", {}).get("message")
    return JobRow(
        id=job.id,
        node_id=job.node_id,
        label=job.label,
        status=job.status,
        started=job.started,
        completed=job.completed,
        parent_id=metadata.get("parent_job_id"),
        call_id=metadata.get("call_id"),
        tool=metadata.get("tool"),
        usage=metadata.get("usage"),
        awaits_calls="awaits_calls" in metadata,
        kept="kept" in metadata,
        loops=list(metadata["loops"]),
        rounds=[number + 1 for number in metadata["loops"].values()],
        retry_count=job.retry_count,
        next_try=metadata.get("next_try"),
        restarts=metadata.get("restarts", []),
        error=error and error[:ERROR_CHARS],
    )

"""A run's progress, as the editor shows it on each node."""

from collections.abc import Iterable, Mapping

from flowdrop_temporal.api.replies import LastJob, NodeStatus
from flowdrop_temporal.client.records import JobRecord


def of_nodes(nodes: Mapping[str, NodeStatus], newest: Iterable[JobRecord]) -> list[LastJob]:
    """Each node's last job. It has an `id` if it is among the newest."""
    ids, made = {job.node_id: job.id for job in newest}, []
    for node_id, node in nodes.items():
        job = LastJob(
            node_id=node_id,
            # The editor would show a job that waits as one that has not started.
            status="pending" if node["status"] == "interrupted" else node["status"],
            execution_count=node["executions"],
            execution_time=node["execution_time"],
            started=node["last_executed"],
            error_message=node["error"],
        )
        if node_id in ids:
            job["id"] = ids[node_id]
        made.append(job)
    return made

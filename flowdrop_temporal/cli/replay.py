"""`replay`: checks that this release can take over the open runs."""

from temporalio.client import WorkflowHistory
from temporalio.worker import Interceptor, Replayer

from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.output import say, show, show_json
from flowdrop_temporal.client import rpc
from flowdrop_temporal.protocol.names import IS_OPEN
from flowdrop_temporal.worker.plugin import WORKFLOWS


def _has_a_task(history: WorkflowHistory) -> bool:
    """Whether the history has a workflow task.

    The SDK never finishes replaying one that has none, such as a parcel's.
    """
    return any(each.HasField("workflow_task_scheduled_event_attributes") for each in history.events)


async def replay_open_runs(limit: int | None, as_json: bool) -> int:
    failures, count = {}, 0
    async with connected() as flowdrop:
        client, types = flowdrop.client, ", ".join(map(repr, WORKFLOWS))
        replayer = Replayer(
            workflows=list(WORKFLOWS.values()),
            namespace=client.namespace,
            data_converter=client.data_converter,
            interceptors=[i for i in client.config()["interceptors"] if isinstance(i, Interceptor)],
        )
        query = f"WorkflowType IN ({types}) AND {IS_OPEN}"
        with rpc.translated():
            listed = client.list_workflows(query, limit=limit).map_histories()
            histories = (each async for each in listed if _has_a_task(each))
            async with replayer.workflow_replay_iterator(histories) as results:
                async for result in results:
                    count += 1
                    if result.replay_failure:
                        failures[result.history.workflow_id] = str(result.replay_failure)
    if as_json:
        show_json({"replayed": count, "failures": failures})
    for id, failure in () if as_json else failures.items():
        show(f"{id}: {failure}")
    say(f"{count - len(failures)} of {count} open workflows replay on this release.")
    return int(bool(failures))

"""Holds what Temporal recorded against the vendor's ledger. Each fault is one line."""

from collections import Counter

from temporalio.api.enums.v1 import WorkflowTaskFailedCause as Cause
from temporalio.worker import Replayer

from flowdrop_temporal.worker.plugin import WORKFLOWS

HARMLESS = (Cause.WORKFLOW_TASK_FAILED_CAUSE_UNHANDLED_COMMAND,)  # a signal came as it closed
CUT_OFF = Cause.WORKFLOW_TASK_FAILED_CAUSE_FORCE_CLOSE_COMMAND


async def faults_of_run(run, rounds, vendor):
    if not (await run.summary()).is_over:
        return [f"{run.id} is stuck"]
    result, events = await run.result(), [event async for event in run.events()]
    if result.status != "completed":
        return [f"{run.id} ended as {result.status}: {result.metadata}"]
    faults = []
    if [each.seq for each in events if each.type == "run.completed"] != [len(events)]:
        faults.append(f"{run.id} does not have one run.completed, as its last event")
    if [answer["round"] for answer in result.outputs["used"]] != rounds:
        faults.append(f"{run.id} collected {result.outputs}")
    for answer in result.outputs["used"]:
        faults += faults_of_round(vendor, answer["round"], answer["number"])
    return faults


def faults_of_round(vendor, round, kept):
    replies = vendor.replies[round]
    winners = [number for number, status in replies.items() if status == 200]
    checks = {
        "was asked with several keys or interrupts": len(set(vendor.asked[round])) == 1,
        "was used with several keys or answers": len(set(vendor.used[round])) == 1,
        "used another answer than the run kept": vendor.used[round][0][1] == kept,
        "used an answer that it was not given": kept in replies,
        "told an answer 200, and used another": winners in ([], [kept]),
        "got an unexpected status": set(replies.values()) <= {200, 202, 409},
    }
    return [f"{round} {fault}: {replies}" for fault, holds in checks.items() if not holds]


async def faults_of_histories(client, figures: Counter):
    """Every history replays, and no workflow task failed on the way."""
    faults = []
    replayer = Replayer(workflows=list(WORKFLOWS.values()), debug_mode=True)
    async with replayer.workflow_replay_iterator(client.list_workflows().map_histories()) as all:
        async for each in all:
            figures["histories replayed"] += 1
            id = each.history.workflow_id
            if each.replay_failure:
                faults.append(f"{id} does not replay: {each.replay_failure}")
            events = each.history.events
            # A terminate fails the task in flight.
            was_terminated = events[-1].HasField("workflow_execution_terminated_event_attributes")
            for event in events:
                failed = event.workflow_task_failed_event_attributes
                if was_terminated and failed.cause == CUT_OFF:
                    continue
                if failed.cause and failed.cause not in HARMLESS:
                    faults.append(f"{id}: {Cause.Name(failed.cause)}: {failed.failure.message}")
    return faults

"""The names by which Temporal knows our workflow types, activities, ids and memo."""

import re

from flowdrop_temporal.jobs.waits import KINDS

RUN_WORKFLOW = "FlowDropRun"
MAILBOX_WORKFLOW = "FlowDropEventMailbox"
INLINE_MAILBOX_WORKFLOW = "FlowDropMailbox"
PARCEL_WORKFLOW = "FlowDropParcel"
MAP_WORKFLOW = "FlowDropMap"
WEBHOOKS_WORKFLOW = "FlowDropWebhooks"
WATCHDOG_WORKFLOW = "FlowDropWatchdog"
SESSION_WORKFLOW = "FlowDropSession"
MEMORY_WORKFLOW = "FlowDropMemory"
RERUN_LINK_WORKFLOW = "FlowDropRerunLink"
LINE_WORKFLOW = "FlowDropLine"
LINE_PAGE_WORKFLOW = "FlowDropLinePage"
LINE_GUARD_WORKFLOW = "FlowDropLineGuard"
GUARD_WORKFLOW = "FlowDropPlaceGuard"

INTERRUPT_WORKFLOWS = tuple({k.workflow_type: None for k in KINDS.values() if k.workflow_type})
"""The workflow types of interrupts. Each kind of wait names its own as `workflow_type`."""

INTERRUPT_PREFIX = "flowdrop-interrupt-"
MAILBOX_PREFIX = "flowdrop-mailbox-"
PARCEL_PREFIX = "flowdrop-parcel-"
WEBHOOKS_PREFIX = "flowdrop-webhooks-"
WATCHDOG_PREFIX = "flowdrop-watchdog-"
SESSION_PREFIX = "flowdrop-session-"
MEMORY_PREFIX = "flowdrop-memory-"
RERUN_LINK_PREFIX = "flowdrop-rerun-"
LINE_PREFIX = "flowdrop-line-"
MEMO_KEY = "flowdrop"
VOTES_MEMO_KEY = "flowdrop-votes"
"""In the memo of an approval: how many of its votes the run has been told of."""

OWN_QUEUE = "flowdrop-run-"
"""How the name of a task queue begins that one command made for itself."""

IS_OPEN = (
    "ExecutionStatus NOT IN"
    " ('Completed', 'Failed', 'Canceled', 'Terminated', 'ContinuedAsNew', 'TimedOut')"
)
"""The part of a list's query that matches running and paused workflows.

It names the other statuses, because a server that cannot pause refuses the word 'Paused'.
"""

JOB_ACTIVITY = "flowdrop.job"
CALL_ACTIVITY = "flowdrop.call"
BURST_ACTIVITY = "flowdrop.burst"
BATCH_ACTIVITY = "flowdrop.batch"
INTERRUPT_ACTIVITY = "flowdrop.create_interrupt"
ORPHANS_ACTIVITY = "flowdrop.orphans"
LAUNCH_ACTIVITY = "flowdrop.launch"
RESULT_ACTIVITY = "flowdrop.result"
WEBHOOK_ACTIVITY = "flowdrop.webhook"
NOTICE_ACTIVITY = "flowdrop.notice"
STORE_ACTIVITY = "flowdrop.store"
FETCH_ACTIVITY = "flowdrop.fetch"
MATCH_ACTIVITY = "flowdrop.match"
RECALL_JOBS_ACTIVITY = "flowdrop.recall_jobs"
RECALL_ITEMS_ACTIVITY = "flowdrop.recall_items"
RESTORE_LINE_ACTIVITY = "flowdrop.restore_line"
JOIN_ACTIVITY = "flowdrop.join"
TASK_QUEUE_ACTIVITY = "flowdrop.task_queue"
BEGIN_TURN_ACTIVITY = "flowdrop.begin_turn"
END_TURN_ACTIVITY = "flowdrop.end_turn"


def summary(label: str) -> str:
    """A label as a summary, which Temporal's UI reads as one short line of Markdown."""
    line = " ".join(label[:60].encode(errors="replace").decode().split())
    return re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", line)


TEMPORALS_CANCEL = "temporal-cancel"
"""The id of the signal that stands for Temporal's own cancel request."""


def is_our_type(name: str) -> bool:
    """Whether a type of workflow or of activity is FlowDrop's, and not the team's own."""
    return name.lower().startswith("flowdrop")

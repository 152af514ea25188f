"""The names by which Temporal knows our workflow types, activities, ids and memo."""

import re
from typing import get_args

from flowdrop_temporal.jobs.tasks import HumanType

RUN_WORKFLOW = "FlowDropRun"
CALLBACK_WORKFLOW = "FlowDropCallback"
PROMPT_WORKFLOW = "FlowDropPrompt"
EVENT_WAIT_WORKFLOW = "FlowDropEventWait"
BRIDGE_WORKFLOW = "FlowDropBridge"
MAILBOX_WORKFLOW = "FlowDropEventMailbox"
INLINE_MAILBOX_WORKFLOW = "FlowDropMailbox"
PARCEL_WORKFLOW = "FlowDropParcel"
MAP_WORKFLOW = "FlowDropMap"
WEBHOOKS_WORKFLOW = "FlowDropWebhooks"
WATCHDOG_WORKFLOW = "FlowDropWatchdog"

INTERRUPT_WORKFLOWS = {
    "external_call": CALLBACK_WORKFLOW,
    "event": EVENT_WAIT_WORKFLOW,
    "temporal_workflow": BRIDGE_WORKFLOW,
    **dict.fromkeys(get_args(HumanType), PROMPT_WORKFLOW),
}
"""By the type of the interrupt. The other types need no workflow."""

INTERRUPT_PREFIX = "flowdrop-interrupt-"
MAILBOX_PREFIX = "flowdrop-mailbox-"
PARCEL_PREFIX = "flowdrop-parcel-"
WEBHOOKS_PREFIX = "flowdrop-webhooks-"
WATCHDOG_PREFIX = "flowdrop-watchdog-"
MEMO_KEY = "flowdrop"

IS_OPEN = (
    "ExecutionStatus NOT IN"
    " ('Completed', 'Failed', 'Canceled', 'Terminated', 'ContinuedAsNew', 'TimedOut')"
)
"""For a list's query: running or paused. A server that cannot pause refuses the word 'Paused'."""

JOB_ACTIVITY = "flowdrop.job"
CALL_ACTIVITY = "flowdrop.call"
BURST_ACTIVITY = "flowdrop.burst"
ORPHANS_ACTIVITY = "flowdrop.orphans"
LAUNCH_ACTIVITY = "flowdrop.launch"
WEBHOOK_ACTIVITY = "flowdrop.webhook"
STORE_ACTIVITY = "flowdrop.store"
FETCH_ACTIVITY = "flowdrop.fetch"
MATCH_ACTIVITY = "flowdrop.match"


def summary(label: str) -> str:
    """Temporal's UI reads a summary as one short line of Markdown."""
    line = " ".join(label[:60].encode(errors="replace").decode().split())
    return re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", line)

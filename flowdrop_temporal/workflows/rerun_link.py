"""A rerun's link is a workflow that only exists, so that a run which has ended can name its reruns.

Nothing can be added to a closed workflow, and Temporal cannot search memos. So the link's id begins
with a key of the earlier run, by which a list finds it, and its memo has the id of the rerun.
"""

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.protocol.names import RERUN_LINK_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack


@workflow.defn(name=RERUN_LINK_WORKFLOW, sandboxed=False)
class RerunLinkWorkflow:
    """Ends at once. It closes after the earlier run, so the namespace retains it for as long."""

    @workflow.run
    async def run(self) -> RawValue:
        return pack(None)

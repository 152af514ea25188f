"""How much history 100 model calls leave, on a conversation that grows by 10 KB a round."""

import asyncio
from datetime import UTC, datetime

from benchmarks import report
from benchmarks.agents import LONG_CALLS, one_node, react, script
from benchmarks.stage import Stage
from benchmarks.work import ROUND_BYTES

MOST_BYTES = 15_000_000


async def long_conversations(stage: Stage) -> str:
    """The histories of all workflows that take part, as the server counts them."""
    rows, client = [], stage.flowdrop.client
    for title, form in {"`agent`": one_node, "FlowDrop's ReAct loop": react}.items():
        stage.model.follow(script("read", LONG_CALLS - 1))
        since = datetime.now(UTC)
        run = await stage.flowdrop.start(form("read", "page"), session=f"long {form.__name__}")
        result = await run.result()
        assert result.outputs == {"text": str(LONG_CALLS - 1)}, result.metadata
        told = stage.model.requests[-1].said("tool")
        assert sum(map(len, told)) == (LONG_CALLS - 1) * ROUND_BYTES

        await asyncio.sleep(2)  # visibility lags
        found = [
            (await client.get_workflow_handle(each.id, run_id=each.run_id).describe()).raw_info
            async for each in client.list_workflows(f"StartTime > '{since.isoformat()}'")
        ]
        size = sum(each.history_size_bytes for each in found)
        events = sum(each.history_length for each in found)
        is_met = "yes" if size <= MOST_BYTES else "**no**"
        rows.append((title, f"{size / 1e6:.1f} MB", f"{events:,}", len(found), is_met))
    head = ["Form", "History", "Events", "Executions", f"At most {MOST_BYTES / 1e6:g} MB"]
    return report.table(head, rows)

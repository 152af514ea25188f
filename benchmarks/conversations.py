"""How much history 100 model calls leave, on a conversation that grows by 10 KB a round."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime

from benchmarks import report
from benchmarks.agents import LONG_CALLS, one_node, react, script
from benchmarks.stage import Stage
from benchmarks.work import ROUND_BYTES
from flowdrop_temporal.graph.workflow import Workflow

MOST_BYTES = 15_000_000


async def long_conversations(stage: Stage) -> str:
    """The histories of all workflows that take part, as the server counts them."""
    rows, client = [], stage.flowdrop.client
    for title, converse in {
        "`agent`, in one turn": _one_turn(stage, one_node),
        f"`agent`, in {LONG_CALLS} turns": _many_turns(stage),
        "FlowDrop's ReAct loop, in one turn": _one_turn(stage, react),
    }.items():
        since = datetime.now(UTC)
        await converse
        last = stage.model.requests[-1]
        assert len(stage.model.requests) == LONG_CALLS
        assert sum(len(each["content"]) for each in last.messages) > (LONG_CALLS - 1) * ROUND_BYTES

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


async def _one_turn(stage: Stage, form: Callable[[str, str], Workflow]) -> None:
    """Each round adds a tool's result."""
    stage.model.follow(script("read", LONG_CALLS - 1))
    run = await stage.flowdrop.start(form("read", "page"), session=form.__name__)
    result = await run.result()
    assert result.outputs == {"text": str(LONG_CALLS - 1)}, result.metadata


async def _many_turns(stage: Stage) -> None:
    """Each turn adds the model's answer."""
    stage.model.follow(lambda asked: f"{len(asked.messages)} ".ljust(ROUND_BYTES, "x"))
    plan = stage.flowdrop.compile(one_node("read", "page"))
    for _ in range(LONG_CALLS):
        result = await (await stage.flowdrop.start(plan, session="many turns")).result()
        assert result.status == "completed", result.metadata

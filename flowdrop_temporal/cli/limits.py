"""The command that shows who holds the places of each concurrency key."""

from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.output import say, show_json, show_table
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.limits import LimitRecord

HOLDERS_SHOWN = 3


async def limits(workflow: str | None, value: str | None, as_json: bool) -> None:
    async with connected() as flowdrop:
        found = await flowdrop.limits(workflow, value=value)
    if as_json:
        show_json(found)
    elif found:
        rows = (
            (k.workflow_id, _key(k), f"{len(k.holders)} of {k.limit}", str(k.waiting), _holders(k))
            for k in found
        )
        show_table(("WORKFLOW", "KEY", "PLACES TAKEN", "WAITING", "HELD BY"), rows)
    else:
        say("No run holds a place or waits for one.")


async def wait_in_words(flowdrop: FlowDrop, run_id: str) -> str:
    """What a run waits for that has no place yet."""
    if not (found := await flowdrop.limit_of(run_id)):
        return "It waits for a place."
    held = f", held by {_holders(found)}" if found.holders else ""
    return f"It waits for a place of {_key(found)}{held}. Runs that wait: {found.waiting:,}."


def _key(record: LimitRecord) -> str:
    return f"{record.key}={record.value}" if record.key else "the whole workflow"


def _holders(record: LimitRecord) -> str:
    more = len(record.holders) - HOLDERS_SHOWN
    return ", ".join(record.holders[:HOLDERS_SHOWN]) + f" and {more:,} more" * (more > 0)

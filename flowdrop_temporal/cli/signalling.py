"""`cancel`, `pause`, `resume` and `retry`: of one run, or of all that a selection matches."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from rich.progress import Progress

from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.filters import Filters
from flowdrop_temporal.cli.operations import how_to_get_a_worker
from flowdrop_temporal.cli.output import REFUSED, say, show, show_json, show_table, stderr
from flowdrop_temporal.cli.prompts import user
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.records import RunStatus
from flowdrop_temporal.client.rpc import TOO_MANY_SIGNALS
from flowdrop_temporal.client.run_list import RunList
from flowdrop_temporal.core.errors import FlowDropError, InputError, UnavailableError
from flowdrop_temporal.engine.state import SignalKind

AT_ONCE = 20

_ACCEPTED: dict[SignalKind, str] = {
    "cancel": "ends when its jobs in flight have finished",
    "pause": "pauses when its jobs in flight have finished",
    "resume": "goes on",
    "retry": "runs its held jobs again",
}


@dataclass(frozen=True)
class Selection:
    """Which runs to signal: one by its id, or all that match the other options."""

    id: str | None
    workflow: str | None
    status: RunStatus | None
    dry_run: bool
    filters: Filters = field(default_factory=Filters)


async def signal(action: SignalKind, which: Selection, reason: str | None, as_json: bool) -> int:
    """Send the signal to the selected runs, and return the command's exit status."""
    is_selection = which.workflow is not None or which.status is not None or bool(which.filters)
    if (which.id is not None) == is_selection:
        raise InputError("give either a run's ID, or options such as --workflow, --status, --label")
    async with connected() as flowdrop:
        if which.id is not None and not which.dry_run:
            await _signal_one(flowdrop, action, which.id, reason, as_json)
            return 0
        outcomes = dict.fromkeys(await _selected(flowdrop, which), "selected")
        if not which.dry_run:
            await _signal_all(flowdrop, action, outcomes, reason)
    if as_json:
        show_json([{"id": id, "outcome": outcome} for id, outcome in outcomes.items()])
    elif outcomes:
        show_table(("ID", action.upper()), outcomes.items())
    counts = ", ".join(f"{n} {outcome}" for outcome, n in Counter(outcomes.values()).items())
    say(f"{counts or 'No open run matches'}.{' Nothing was sent.' * which.dry_run}")
    return 0 if set(outcomes.values()) <= {"selected", "accepted", "stored"} else REFUSED


async def dismiss(id: str, reason: str | None, as_json: bool) -> None:
    async with connected() as flowdrop:
        run_id = (await flowdrop.interrupt(id))["pipelineId"]
        receipt = await flowdrop.cancel_interrupt(id, reason, by=user())
    if as_json:
        show_json(receipt)
    elif receipt.confirmed:
        show(f"Run {run_id} {_ACCEPTED['cancel']}.")
    else:
        show(f"The cancel of run {run_id} is stored, and takes effect when a worker sees it.")


async def _signal_one(
    flowdrop: FlowDrop, action: SignalKind, id: str, reason: str | None, as_json: bool
) -> None:
    run = flowdrop.run(id)
    receipt = await getattr(run, action)(reason, by=user())
    if as_json:
        show_json(receipt)
    elif receipt.confirmed and action == "retry" and (await run.summary()).is_suspended:
        show(f"Run {id} is paused. It runs its held jobs again after it is resumed.")
    elif receipt.confirmed:
        show(f"Run {id} {_ACCEPTED[action]}.")
    else:
        advice = how_to_get_a_worker(await run.summary())
        show(f"The {action} is stored, and takes effect when a worker sees it. {advice}")


async def _selected(flowdrop: FlowDrop, which: Selection) -> list[str]:
    if which.id is not None:
        return [] if (await flowdrop.run(which.id).summary()).is_over else [which.id]
    wanted = which.filters.parsed(workflow_id=which.workflow, status=which.status, only_open=True)
    return [run.id async for run in RunList(flowdrop.index, wanted)]


async def _signal_all(
    flowdrop: FlowDrop, action: SignalKind, outcomes: dict[str, str], reason: str | None
) -> None:
    remaining = iter(list(outcomes))
    is_down = False

    async def send_some() -> None:
        nonlocal is_down
        for id in remaining:
            if is_down:  # each further run would cost another timeout
                outcomes[id] = "not sent"
                continue
            try:
                receipt = await getattr(flowdrop.run(id), action)(reason, by=user())
                outcomes[id] = "accepted" if receipt.confirmed else "stored"
            except UnavailableError as error:
                may_have_arrived = error.code != TOO_MANY_SIGNALS
                outcomes[id] = f"{'unknown' if may_have_arrived else 'refused'} ({error.code})"
                say(f"{id}: {error}", "red")
                is_down = is_down or not await _is_temporal_up(flowdrop)
            except InputError:
                raise  # the command is at fault, so every run would refuse it
            except FlowDropError as error:
                outcomes[id] = f"refused ({error.code})"
            bar.advance(task)

    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task(action, total=len(outcomes))
        await asyncio.gather(*(send_some() for _ in range(AT_ONCE)))


async def _is_temporal_up(flowdrop: FlowDrop) -> bool:
    try:
        await flowdrop.check_health()
    except FlowDropError:
        return False
    return True

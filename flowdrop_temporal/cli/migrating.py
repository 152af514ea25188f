"""`migrate`: moves one open run, or all those of a workflow, to today's file."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rich.progress import Progress

from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.output import REFUSED, one_line, say, show, show_json, stderr
from flowdrop_temporal.cli.prompts import user
from flowdrop_temporal.cli.signalling import Selection
from flowdrop_temporal.cli.team_code import nodes_of
from flowdrop_temporal.cli.todays_file import folder_or_usual, todays_plan
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.migrations import PATIENCE
from flowdrop_temporal.client.records import RunSummary
from flowdrop_temporal.client.run_list import RunList
from flowdrop_temporal.core.errors import FlowDropError, InputError, UnavailableError
from flowdrop_temporal.engine.migration.report import IN_WORDS, Migration

AT_ONCE = 8
"""Each run costs a worker queries and perhaps a replay, which time out if too many wait."""

_UNHEARD = ("stored", "unknown")  # no worker has answered
_COUNTED_AS = {"possible": "can move", "pending": "undecided", "refused": "cannot move"}

Outcome = Migration | FlowDropError


@dataclass(frozen=True)
class Files:
    """Where today's workflows and their node types are."""

    workflows: Path | None
    nodes: list[str] | None
    node_types: Path | None


async def migrate(which: Selection, files: Files, reason: str | None, as_json: bool) -> int:
    """Move the selected runs, and return the command's exit status."""
    if (which.id is None) == (which.workflow is None) or (
        which.id and (which.status or which.filters)
    ):
        raise InputError("give either a run's ID, or --workflow and any other filters")
    folder = folder_or_usual(files.workflows)
    async with connected(nodes_of(files.nodes), files.node_types or folder) as flowdrop:
        workflow_id = which.workflow or (await flowdrop.run(which.id or "").summary()).workflow_id
        plan = todays_plan(flowdrop, folder, workflow_id)
        move = partial(
            flowdrop.migrate, workflow=plan, dry_run=which.dry_run, reason=reason, by=user()
        )
        if which.id is not None:
            found = await move(which.id)
            if as_json:
                show_json(found)
            else:
                show(_line(which.id, found))
            return 0
        wanted = which.filters.parsed(workflow_id=workflow_id, status=which.status, only_open=True)
        listed = RunList(flowdrop.index, wanted)
        outcomes = await move_all(flowdrop, {run.id: run async for run in listed}, move)
    _report(outcomes, which.dry_run, as_json)
    return REFUSED if {"refused", "unknown"} & set(map(_status, outcomes.values())) else 0


async def move_all(
    flowdrop: FlowDrop, runs: dict[str, RunSummary], move: Callable[..., Awaitable[Migration]]
) -> dict[str, Outcome]:
    """Ask each run, and only then wait for jobs in flight, so that one run holds up no other."""
    timeouts: dict[str, list[UnavailableError]] = defaultdict(list)  # in a row, by task queue

    async def ask(id: str, wait: float = 0) -> Outcome:
        if len(in_a_row := timeouts[runs[id].task_queue]) >= AT_ONCE:
            return in_a_row[-1]  # each further run would cost another
        try:
            found = await move(id, wait=wait)
        except UnavailableError as error:
            in_a_row.append(error)
            return error
        except InputError:
            raise  # the command is at fault, so every run would refuse it
        except FlowDropError as error:
            return error
        in_a_row.clear()
        return found

    async def ask_again(id: str) -> Outcome:
        before, now = outcomes[id], await ask(id, max(0, deadline - time.monotonic()))
        # The first request may have moved the run, which has since ended or begun to end.
        if isinstance(before, Migration) and _status(now) in ("unchanged", "ended", "refused"):
            has_moved = (await flowdrop.run(id).summary()).version == before.version
            return replace(before, status="migrated") if has_moved else now
        return before if _status(now) == "unknown" else now

    outcomes = await _for_each(list(runs), ask)
    deadline = time.monotonic() + PATIENCE
    # A worker that has answered for other runs was only busy.
    served = {runs[id].task_queue for id, k in outcomes.items() if _status(k) not in _UNHEARD}
    for queue in served:
        timeouts[queue].clear()
    left = [id for id, k in outcomes.items() if _status(k) in ("pending", *_UNHEARD)]
    return outcomes | await _for_each([k for k in left if runs[k].task_queue in served], ask_again)


async def _for_each(ids: list[str], ask: Callable[[str], Awaitable[Outcome]]) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    remaining = iter(ids)

    async def ask_some() -> None:
        for id in remaining:
            outcomes[id] = await ask(id)
            bar.advance(task)

    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task("migrate", total=len(ids))
        await asyncio.gather(*(ask_some() for _ in range(AT_ONCE)))
    return {id: outcomes[id] for id in ids}


def _status(outcome: Outcome) -> str:
    if isinstance(outcome, Migration):
        return outcome.status
    if isinstance(outcome, UnavailableError):
        return "unknown"
    return "ended" if outcome.code == "PIPELINE_TERMINAL" else "refused"


def _report(outcomes: dict[str, Outcome], dry_run: bool, as_json: bool) -> None:
    """Print a line for each run that needs a look, and count them all."""
    if as_json:
        show_json([{"id": id} | _row(outcome) for id, outcome in outcomes.items()])
    for id, outcome in () if as_json else outcomes.items():
        if isinstance(outcome, UnavailableError):
            show(one_line(f"The run {id!r} was not judged: {outcome}"))
        elif isinstance(outcome, FlowDropError):
            show(one_line(outcome))
        elif outcome.status != "unchanged":
            show(_line(id, outcome))
    counts = Counter(map(_status, outcomes.values())).items()
    total = ", ".join(f"{count} {_COUNTED_AS.get(status, status)}" for status, count in counts)
    say(f"{total or 'No open run matches'}.{' Nothing was changed.' * dry_run}")


def _row(outcome: Outcome) -> dict[str, object]:
    if isinstance(outcome, Migration):
        return vars(outcome)
    return {"status": _status(outcome), "refusal": str(outcome), "error_code": outcome.code}


def _line(id: str, found: Migration) -> str:
    more = {"Asked afresh": found.asked_afresh, "Passed over": found.passed_over}
    notes = "".join(f" {name}: {', '.join(nodes)}." for name, nodes in more.items() if nodes)
    return one_line(f"The run {id!r} {IN_WORDS[found.status].format(found.version)}.{notes}")

"""`rerun`: of one run, or of all that a selection matches."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from rich.progress import Progress

from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.foreground import ForegroundOptions, run_in_foreground
from flowdrop_temporal.cli.output import REFUSED, one_line, say, show, show_json, show_table, stderr
from flowdrop_temporal.cli.running import launcher_in, show_queued
from flowdrop_temporal.cli.signalling import Selection
from flowdrop_temporal.cli.team_code import nodes_of
from flowdrop_temporal.cli.todays_file import folder_or_usual, todays_plan
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.records import RunSummary
from flowdrop_temporal.client.relatives import origin_of
from flowdrop_temporal.client.run_list import RunList
from flowdrop_temporal.client.sources import CARRIED_ON
from flowdrop_temporal.core.errors import FlowDropError, InputError, UnavailableError
from flowdrop_temporal.protocol.names import OWN_QUEUE

AT_ONCE = 8

_FINE = ("started", "possible", "skipped")


@dataclass(frozen=True)
class RerunArguments:
    from_failure: bool
    from_node: str | None
    latest: bool
    new_id: str | None
    workflows: Path | None
    nodes: list[str] | None
    node_types: Path | None


@dataclass(frozen=True)
class _Row:
    id: str
    outcome: str
    rerun: str | None = None
    error_code: str | None = None
    reason: str | None = None


async def rerun(which: Selection, given: RerunArguments, how: ForegroundOptions) -> int:
    """Rerun the selected runs, and return the command's exit status."""
    is_selection = which.workflow is not None or which.status is not None or bool(which.filters)
    if (which.id is not None) == is_selection:
        raise InputError("give either a run's ID, or options such as --workflow, --status, --label")
    if which.id is None and (given.new_id is not None or how.answers or how.port):
        raise InputError("--id, --answer and --port are for one run")
    if which.status not in (None, "failed", "cancelled", "completed"):
        raise InputError("only runs that have ended are selected: failed, cancelled or completed")
    if given.workflows and not given.latest:
        raise InputError("--workflows is read only with --latest")
    folder = folder_or_usual(given.workflows)
    node_types = given.node_types or (folder if given.latest else None)
    async with connected(nodes_of(given.nodes), node_types) as flowdrop:
        command = _Command(flowdrop, given, folder, which.dry_run)
        if which.id is not None:
            return await command.one(which.id, how)
        wanted = which.filters.parsed(workflow_id=which.workflow, status=which.status or "failed")
        rows = await command.many([run async for run in RunList(flowdrop.index, wanted)])
    if how.as_json:
        show_json(rows)
    elif rows:
        cells = ((k.id, k.outcome, k.rerun or one_line(k.reason or "")) for k in rows)
        show_table(("ID", "RERUN", "AS, OR WHY NOT"), cells)
    counts = ", ".join(f"{n} {name}" for name, n in Counter(k.outcome for k in rows).items())
    say(f"{counts or 'No run matches'}.{' Nothing was started.' * which.dry_run}")
    return 0 if all(row.outcome in _FINE for row in rows) else REFUSED


class _Command:
    def __init__(
        self, flowdrop: FlowDrop, given: RerunArguments, folder: Path, dry_run: bool
    ) -> None:
        self._flowdrop, self._given, self._dry_run = flowdrop, given, dry_run
        self._plan_of = cache(partial(todays_plan, flowdrop, folder))
        self._is_down = False

    async def one(self, source_id: str, how: ForegroundOptions) -> int:
        """Rerun on the source's task queue if that is shared, and otherwise in this process."""
        flowdrop, source = self._flowdrop, await self._flowdrop.run(source_id).summary()
        flowdrop.task_queue, options = source.task_queue, self._options(source)
        is_hosted = source.task_queue.startswith(OWN_QUEUE)
        if not is_hosted and (how.answers or how.port):
            raise InputError("that run goes to a worker, so it takes no --answer or --port")
        id, launch = await flowdrop.check_rerun(source_id, id=self._given.new_id, **options)

        async def start() -> None:
            by = await launcher_in(flowdrop, launch.session)
            await flowdrop.rerun(source_id, id=id, by=by, **options)

        if self._dry_run and how.as_json:
            show_json(_Row(source_id, "possible"))
        elif self._dry_run:
            show(f"Run {source_id} can be rerun in this way. Nothing was started.")
        elif is_hosted:
            return await run_in_foreground(flowdrop, id, launch.plan, start, how)
        else:
            await start()
            show_queued(flowdrop, id, how.as_json)
        return 0

    async def many(self, runs: list[RunSummary]) -> list[_Row]:
        options = {run.id: self._options(run) for run in runs}  # a bad file stops all of them
        rows: dict[str, _Row] = {}
        remaining = iter(runs)

        async def rerun_some() -> None:
            for run in remaining:
                rows[run.id] = await self._row(run, options[run.id])
                bar.advance(task)

        with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
            task = bar.add_task("rerun", total=len(runs))
            await asyncio.gather(*(rerun_some() for _ in range(AT_ONCE)))
        return [rows[run.id] for run in runs]

    async def _row(self, run: RunSummary, options: dict[str, Any]) -> _Row:
        if self._is_down:  # each further run would cost another timeout
            return _Row(run.id, "not sent")
        try:
            if parent := (await origin_of(self._flowdrop.client, run.id)).parent:
                return _Row(run.id, "skipped", reason=f"It is a part of the run {parent!r}.")
            flowdrop = self._client_for(run)
            id, launch = await flowdrop.check_rerun(run.id, **options)
            if self._dry_run:
                return _Row(run.id, "possible")
            by = await launcher_in(flowdrop, launch.session)
            return _Row(
                run.id, "started", (await flowdrop.rerun(run.id, id=id, by=by, **options)).id
            )
        except UnavailableError as error:
            self._is_down = True
            return _Row(run.id, "unknown", None, error.code, str(error))
        except FlowDropError as error:
            outcome = "skipped" if error.code == CARRIED_ON else "refused"
            return _Row(run.id, outcome, None, error.code, str(error))

    def _client_for(self, run: RunSummary) -> FlowDrop:
        """A run that a command hosted has no worker any more, so its rerun goes to ours."""
        queue = None if run.task_queue.startswith(OWN_QUEUE) else run.task_queue
        return FlowDrop(self._flowdrop.client, task_queue=queue, plugin=self._flowdrop.plugin)

    def _options(self, run: RunSummary) -> dict[str, Any]:
        given = self._given
        latest = given.latest and self._plan_of(run.workflow_id)
        return {"from_failure": given.from_failure, "from_node": given.from_node, "latest": latest}

"""The `schedule` commands."""

import asyncio
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal
from zoneinfo import ZoneInfo

from typer import Argument, Option, Typer

from flowdrop_temporal.cli import options
from flowdrop_temporal.cli.options import AsJson
from flowdrop_temporal.cli.output import say, show, show_json, show_table

if TYPE_CHECKING:
    from flowdrop_temporal.client.schedules import ScheduleRecord

app = Typer(help="Start runs on a cron schedule.", no_args_is_help=True, rich_markup_mode=None)

ScheduleId = Annotated[str, Argument(metavar="ID", help="The schedule's id.")]
Overlap = Literal["skip", "buffer", "cancel", "terminate", "allow"]


@app.command()
def create(
    file: options.File,
    cron: Annotated[str, Option(help='Such as "0 6 * * MON-FRI".')],
    id: Annotated[str | None, Option("--id", help="Default: the workflow's id.")] = None,
    time_zone: Annotated[str | None, Option(help="Such as Europe/Berlin. Default: UTC.")] = None,
    overlap: Annotated[Overlap, Option(help="If the last run is still open.")] = "skip",
    jitter: Annotated[float, Option(min=0, max=86400, help="The longest delay, in seconds.")] = 0,
    pairs: options.InputPairs = None,
    inputs: options.Inputs = None,
    message: options.Message = None,
    labels: options.Labels = None,
    nodes: options.NodeModules = None,
    node_types: options.NodeTypes = None,
    workflows: options.Workflows = None,
    as_json: AsJson = False,
) -> None:
    """Create a schedule, or replace it. It carries the workflow as it is now."""
    from flowdrop_temporal.cli.prompts import user
    from flowdrop_temporal.cli.running import RunArguments, warn_if_none_can_call_back
    from flowdrop_temporal.client.cron import split

    async def work() -> None:
        source = RunArguments(file, pairs or [], inputs, None, nodes, node_types, workflows)
        async with source.connected() as (flowdrop, plan, given):
            warn_if_none_can_call_back(flowdrop, plan)
            record = await flowdrop.schedule(
                plan,
                given,
                cron=cron,
                id=id,
                message=message,
                time_zone=time_zone,
                overlap=overlap,
                jitter=jitter,
                by=user(),
                labels=options.labels_of(labels),
            )
        if as_json:
            show_json(record)
        else:
            _show([record])
            _show_next_runs(record, time_zone or split(cron)[0] or "UTC")
        if cron and not record.next_run:
            say(f"It will never start a run by itself, as no date matches {cron!r}.", "yellow")

    asyncio.run(work())


@app.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the schedules that start FlowDrop runs."""
    from flowdrop_temporal.cli.connection import connected

    async def work() -> None:
        async with connected() as flowdrop:
            (show_json if as_json else _show)(await flowdrop.schedules.all())

    asyncio.run(work())


def _action(name: str, action: Literal["pause", "unpause", "trigger", "delete"], help: str) -> None:
    @app.command(name, help=help)
    def act(id: ScheduleId, as_json: AsJson = False) -> None:
        from flowdrop_temporal.cli.connection import connected

        async def work() -> None:
            async with connected() as flowdrop:
                await flowdrop.schedules.act(id, action)

        asyncio.run(work())
        show_json({"id": id}) if as_json else say("Done.")


_action("pause", "pause", "Start no runs until it is resumed.")
_action("resume", "unpause", "Start runs again.")
_action("trigger", "trigger", "Start a run now.")
_action("delete", "delete", "Delete a schedule. Its runs go on.")


def _show(records: "list[ScheduleRecord]") -> None:
    if not records:
        say("No schedules.")
        return
    rows = ((r.id, r.description, _next_run(r), r.run_count, r.skipped_count) for r in records)
    show_table(("ID", "STARTS", "NEXT RUN", "RUNS", "SKIPPED"), rows)


def _show_next_runs(record: "ScheduleRecord", zone: str) -> None:
    if record.next_runs:
        show(f"Next runs{', if it is resumed' * record.paused}:")
    for each in record.next_runs:
        local = datetime.fromisoformat(each).astimezone(ZoneInfo(zone))
        show(f"  {local:%a} {local.isoformat(' ', 'seconds')}")


def _next_run(record: "ScheduleRecord") -> str:
    return "paused" if record.paused else record.next_run or "never"

"""`erase`, `gc` and `stats`."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option, Typer

from flowdrop_temporal.cli.filters import Filters, with_filters
from flowdrop_temporal.cli.options import AsJson, OfWorkflow
from flowdrop_temporal.cli.output import REFUSED, one_line, say, show, show_json, show_table
from flowdrop_temporal.core.errors import ConflictError, InputError, NotFoundError

if TYPE_CHECKING:
    from flowdrop_temporal.client.erasing.erasure import Erasure
    from flowdrop_temporal.client.flowdrop import FlowDrop

app = Typer(rich_markup_mode=None)

DryRun = Annotated[bool, Option("--dry-run", help="Show what would go, and delete nothing.")]
Ended = Literal["completed", "failed", "cancelled"]


@app.command()
@with_filters
def erase(
    filters: Filters,
    id: Annotated[str | None, Argument(metavar="[ID]", help="The run's id.")] = None,
    workflow: OfWorkflow = None,
    status: Annotated[Ended | None, Option(help="Select the runs in this status.")] = None,
    session: Annotated[
        str | None, Option(metavar="NAME", help="Erase this session, with the runs of its turns.")
    ] = None,
    drop_webhooks: Annotated[
        bool, Option("--drop-webhooks", help="Also if webhooks are still being delivered.")
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Erase runs that have ended, with all that they started. This cannot be undone."""
    from flowdrop_temporal.cli.connection import connected
    from flowdrop_temporal.client.run_list import RunList

    is_selection = workflow is not None or status is not None or bool(filters)
    if is_selection + (id is not None) + (session is not None) != 1:
        raise InputError("give a run's ID, or --session, or options such as --workflow, --label")
    wanted = filters.parsed(workflow_id=workflow, status=status)

    async def work() -> int:
        async with connected() as flowdrop:
            if is_selection:
                ids = [each.id async for each in RunList(flowdrop.index, wanted)]
                erasures = _erase_all(flowdrop, ids, dry_run=dry_run, drop_webhooks=drop_webhooks)
                return await _show_all(erasures, dry_run, as_json)
            method = flowdrop.erase if session is None else flowdrop.erase_session
            erasure = await method(
                session or id or "", dry_run=dry_run, drop_webhooks=drop_webhooks
            )
            _show_one(erasure, as_json)
            return 0

    raise Exit(asyncio.run(work()))


@app.command()
def gc(
    min_age: Annotated[
        float, Option(min=0, metavar="SECONDS", help="Keep the blobs that are younger.")
    ] = 3600,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Delete the blobs that no history and no schedule names."""
    from flowdrop_temporal.cli.connection import connected

    async def work() -> None:
        async with connected() as flowdrop:
            done = await flowdrop.gc(min_age=min_age, dry_run=dry_run)
        if as_json:
            show_json(done)
            return
        verb = "Would delete" if dry_run else "Deleted"
        show(f"{verb} {_count(done.deleted, 'blob')}, of {done.bytes:,} bytes.")
        show(
            f"Kept: {done.in_use:,} in use, {done.too_young:,} too young,"
            f" {done.of_others:,} that others may use."
        )

    asyncio.run(work())


@app.command()
def stats(
    workflow: Annotated[str, Argument(metavar="WORKFLOW", help="The workflow's id.")],
    runs: Annotated[int, Option(min=1, help="How many of its latest runs to read.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Show each node's jobs, failures and seconds, slowest first."""
    from flowdrop_temporal.cli.connection import connected

    async def work() -> None:
        async with connected() as flowdrop:
            found = await flowdrop.stats(workflow, runs=runs)
        if as_json:
            show_json(found)
            return
        rows = [
            (id, k.jobs, k.failures, k.retries, f"{k.median_seconds:.3f}", f"{k.p95_seconds:.3f}")
            for id, k in sorted(found.nodes.items(), key=lambda each: -each[1].p95_seconds)
        ]
        if rows:
            show_table(("NODE", "JOBS", "FAILURES", "RETRIES", "MEDIAN S", "P95 S"), rows)
        cut = " Others were left unread." * found.truncated
        say(f"Read {_count(found.runs, 'ended run')} of {workflow}.{cut}")

    asyncio.run(work())


async def _erase_all(
    flowdrop: "FlowDrop", ids: list[str], **options: bool
) -> AsyncIterator[tuple[str, str, "Erasure | None"]]:
    """Each run's outcome. One at a time, since a run takes its children along."""
    gone: set[str] = set()
    for id in ids:  # a list has the run that ended last first, and so mostly a parent
        try:
            if id in gone:
                yield id, "with its parent", None
                continue
            erasure = await flowdrop.erase(id, **options)
            gone.update(each.id for each in erasure.workflows)
            yield id, "selected" if erasure.dry_run else "erased", erasure
        except NotFoundError:  # Temporal lists a run for a moment after it was erased
            continue
        except ConflictError as error:
            say(f"{one_line(id)}: {error}", "red")
            yield id, f"refused ({error.code})", None


async def _show_all(
    erasures: AsyncIterator[tuple[str, str, "Erasure | None"]], dry_run: bool, as_json: bool
) -> int:
    """Show what was done, also if Temporal goes down halfway, and return the exit status."""
    done = []
    try:
        async for each in erasures:
            done.append(each)
    finally:
        if as_json:
            show_json([{"id": id, "outcome": how, "erasure": what} for id, how, what in done])
        elif done:
            show_table(("ID", "ERASE"), [each[:2] for each in done])
            ids = {id for id, _, _ in done}
            stays = {k: None for *_, what in done if what for k in what.kept if k.id not in ids}
            for kept in stays:
                say(f"Kept {one_line(kept.id)}: {kept.why}", "yellow")
    counts = ", ".join(f"{n} {how}" for how, n in Counter(each[1] for each in done).items())
    say(f"{counts or 'No run matches'}.{' Nothing was erased.' * dry_run}")
    return REFUSED if any(how.startswith("refused") for _, how, _ in done) else 0


def _show_one(erasure: "Erasure", as_json: bool) -> None:
    if as_json:
        show_json(erasure)
        return
    rows = [(each.id, each.type, each.executions) for each in erasure.workflows]
    show_table(("WORKFLOW", "TYPE", "EXECUTIONS"), rows)
    for kept in erasure.kept:
        say(f"Kept {one_line(kept.id)}: {kept.why}", "yellow")
    what = f"{_count(len(rows), 'workflow')} and {_count(len(erasure.blobs), 'blob')}"
    later = " Temporal deletes the newest histories in a minute or two." * bool(erasure.pending)
    say(f"Would erase {what}." if erasure.dry_run else f"Erased {what}.{later}")


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"

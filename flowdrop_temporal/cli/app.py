"""The commands and their options. Each imports its code when run, so `--help` stays quick."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from flowdrop_temporal.cli import schedules, upkeep
from flowdrop_temporal.cli.filters import Filters, with_filters
from flowdrop_temporal.cli.options import (
    Answers,
    AsJson,
    CallbackPort,
    File,
    Host,
    InputPairs,
    Inputs,
    InStatus,
    Labels,
    Message,
    NewId,
    NodeModules,
    NodeTypes,
    OfWorkflow,
    Port,
    Reason,
    RunId,
    Session,
    Stubs,
    Workflows,
    json_or_text,
)

app = Typer(
    help="Run FlowDrop workflows on Temporal.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"]},
)

app.add_typer(schedules.app, name="schedule")
app.add_typer(upkeep.app)


@app.command()
def demo(as_json: AsJson = False) -> None:
    """Show call-and-wait, pause, resume and cancel. The remote is on this machine."""
    from flowdrop_temporal.cli.demo import demonstrate

    asyncio.run(demonstrate(as_json))


@app.command()
def run(
    file: File,
    pairs: InputPairs = None,
    inputs: Inputs = None,
    message: Message = None,
    session: Session = None,
    labels: Labels = None,
    stubs: Stubs = None,
    answers: Answers = None,
    id: NewId = None,
    detach: Annotated[bool, Option("--detach", help="Leave it to `worker` or `serve`.")] = False,
    port: CallbackPort = None,
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    workflows: Workflows = None,
    as_json: AsJson = False,
) -> None:
    """Run a workflow to its end. Exit status: 0 completed, 1 failed, 2 refused, 3 cancelled."""
    from flowdrop_temporal.cli import foreground, running

    source = running.RunArguments(file, pairs or [], inputs, stubs, nodes, node_types, workflows)
    how = foreground.ForegroundOptions(as_json, answers or [], port)
    work = running.run(source, message, id, how, detach=detach, session=session, labels=labels)
    raise Exit(asyncio.run(work))


@app.command()
def chat(
    file: File,
    session: Session = None,
    pairs: InputPairs = None,
    inputs: Inputs = None,
    stubs: Stubs = None,
    port: CallbackPort = None,
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    workflows: Workflows = None,
) -> None:
    """Talk with a workflow, a line for each turn. --session takes a conversation up again."""
    from flowdrop_temporal.cli import chat, running

    source = running.RunArguments(file, pairs or [], inputs, stubs, nodes, node_types, workflows)
    raise Exit(asyncio.run(chat.chat(source, session, port)))


@app.command()
def validate(
    paths: Annotated[list[Path], Argument(metavar="FILE...", help="Files or folders.")],
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    workflows: Workflows = None,
    stubs: Stubs = None,
    as_json: AsJson = False,
) -> None:
    """Print every error, warning and missing executor."""
    from flowdrop_temporal.cli import offline

    raise Exit(offline.check(paths, nodes, node_types, workflows, stubs, as_json))


@app.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workflows: Workflows = None,
    worker: Annotated[bool, Option(help="Also run a worker.")] = True,
    read_only: Annotated[bool, Option("--read-only", help="Change no workflow file.")] = False,
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
) -> None:
    """Serve the HTTP API, the console and the editor, with a worker."""
    from flowdrop_temporal.cli import services

    asyncio.run(
        services.serve(
            host,
            port,
            workflows,
            with_worker=worker,
            nodes=nodes,
            node_types=node_types,
            read_only=read_only,
        )
    )


@app.command()
def editor(
    folder: Annotated[Path, Argument(metavar="DIR", help="Your workflows. It is made if need be.")],
    host: Host = "127.0.0.1",
    port: Port = 8000,
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    build_only: Annotated[
        bool, Option("--build-only", help="Serve nothing, and put a build of the editor in DIR.")
    ] = False,
) -> None:
    """Draw, run and chat with workflows in a browser."""
    from flowdrop_temporal.cli import services

    services.make_folder(folder)
    if build_only:
        return asyncio.run(services.export_editor(folder))
    return asyncio.run(
        services.serve(
            host,
            port,
            folder,
            with_worker=True,
            nodes=nodes,
            node_types=node_types,
            for_editing=True,
        )
    )


@app.command()
def worker(
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    health_port: Annotated[
        int | None, Option(min=1, max=65535, help="Answer HTTP health probes here.")
    ] = None,
) -> None:
    """Run a worker. SIGTERM lets it finish its jobs."""
    from flowdrop_temporal.cli import services

    asyncio.run(services.work(nodes, node_types, health_port))


@app.command()
@with_filters
def runs(
    filters: Filters,
    workflow: OfWorkflow = None,
    status: InStatus = None,
    held: Annotated[bool, Option("--held", help="Only runs with a job that is held.")] = False,
    parent: Annotated[str | None, Option(help="Only runs that this run or map started.")] = None,
    limit: Annotated[int, Option(min=1)] = 50,
    as_json: AsJson = False,
) -> None:
    """List runs: the open ones, then the newest."""
    from flowdrop_temporal.cli import operations

    which = filters.parsed(workflow_id=workflow, status=status, held=held, parent=parent)
    asyncio.run(operations.runs(which, limit, as_json))


@app.command()
def status(id: RunId, as_json: AsJson = False) -> None:
    """Show where a run stands."""
    from flowdrop_temporal.cli import operations

    asyncio.run(operations.status(id, as_json))


@app.command()
def limits(
    workflow: OfWorkflow = None,
    value: Annotated[str | None, Option(help="Only this value of the key.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show who holds the places of each concurrency key, and how many runs wait."""
    from flowdrop_temporal.cli import limits as command

    asyncio.run(command.limits(workflow, value, as_json))


def _signal_command(action: Literal["cancel", "pause", "resume", "retry"], help: str) -> None:
    @app.command(action, help=help)
    @with_filters
    def send(
        filters: Filters,
        id: Annotated[str | None, Argument(metavar="[ID]", help="The run's id.")] = None,
        workflow: OfWorkflow = None,
        status: InStatus = None,
        dry_run: Annotated[bool, Option("--dry-run", help="Only list the runs.")] = False,
        reason: Reason = None,
        as_json: AsJson = False,
    ) -> None:
        from flowdrop_temporal.cli import signalling

        which = signalling.Selection(id, workflow, status, dry_run, filters)
        raise Exit(asyncio.run(signalling.signal(action, which, reason, as_json)))


_signal_command("cancel", "End a run, once its jobs in flight have finished.")
_signal_command("pause", "Hold a run, once its jobs in flight have finished.")
_signal_command("resume", "Let a paused run go on.")
_signal_command("retry", "Run the jobs that are held after a failure again.")


@app.command()
@with_filters
def rerun(
    filters: Filters,
    source: Annotated[str | None, Argument(metavar="[ID]", help="The run's id.")] = None,
    from_failure: Annotated[
        bool, Option("--from-failure", help="Keep the jobs that have finished.")
    ] = False,
    from_node: Annotated[
        str | None, Option(metavar="NODE_ID", help="The same, but run afresh from this node.")
    ] = None,
    latest: Annotated[bool, Option("--latest", help="Use today's workflow file.")] = False,
    workflow: OfWorkflow = None,
    status: InStatus = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only tell which runs can go.")] = False,
    answers: Answers = None,
    id: NewId = None,
    port: CallbackPort = None,
    workflows: Workflows = None,
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    as_json: AsJson = False,
) -> None:
    """Run an earlier run again, or carry it on from where it broke."""
    from flowdrop_temporal.cli import foreground, rerunning, signalling

    which = signalling.Selection(source, workflow, status, dry_run, filters)
    files = workflows, nodes, node_types
    given = rerunning.RerunArguments(from_failure, from_node, latest, id, *files)
    how = foreground.ForegroundOptions(as_json, answers or [], port)
    raise Exit(asyncio.run(rerunning.rerun(which, given, how)))


@app.command()
@with_filters
def migrate(
    filters: Filters,
    id: Annotated[str | None, Argument(metavar="[ID]", help="The run's id.")] = None,
    workflow: OfWorkflow = None,
    status: InStatus = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only tell which runs can move.")] = False,
    workflows: Workflows = None,
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Move open runs to today's file of their workflow."""
    from flowdrop_temporal.cli import migrating, signalling

    which = signalling.Selection(id, workflow, status, dry_run, filters)
    files = migrating.Files(workflows, nodes, node_types)
    raise Exit(asyncio.run(migrating.migrate(which, files, reason, as_json)))


@app.command()
def inbox(as_json: AsJson = False) -> None:
    """List the prompts that wait for a person."""
    from flowdrop_temporal.cli import operations

    asyncio.run(operations.inbox(as_json))


@app.command(context_settings={"ignore_unknown_options": True})  # a value may be negative
def answer(
    id: Annotated[str, Argument(metavar="ID", help="The prompt's id, from `inbox`.")],
    value: Annotated[str, Argument(metavar="VALUE", help="yes, no, an option, text or JSON.")],
    comment: Annotated[str | None, Option(help="Kept with the answer.")] = None,
    by: Annotated[str | None, Option(help="Who answers. Default: your user name.")] = None,
    group: Annotated[list[str] | None, Option(help="One of their groups. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Answer a prompt, or vote on an approval."""
    from flowdrop_temporal.cli import operations

    asyncio.run(operations.answer(id, value, comment, by, group or [], as_json))


@app.command()
def dismiss(
    id: Annotated[str, Argument(metavar="ID", help="The interrupt's id, from `status`.")],
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Cancel a pending interrupt, such as a prompt or a timer, and with it its run."""
    from flowdrop_temporal.cli import signalling

    asyncio.run(signalling.dismiss(id, reason, as_json))


@app.command()
def extend(
    id: Annotated[str, Argument(metavar="ID", help="The interrupt's id, from `status`.")],
    until: Annotated[str, Argument(metavar="UNTIL", help="An ISO 8601 time, or 90m, 12h, 3d.")],
    as_json: AsJson = False,
) -> None:
    """Move a pending interrupt's deadline on."""
    from flowdrop_temporal.cli import operations

    asyncio.run(operations.extend(id, until, as_json))


@app.command(context_settings={"ignore_unknown_options": True})
def deliver(
    key: Annotated[str, Argument(metavar="KEY")],
    value: Annotated[str, Argument(metavar="VALUE", help="JSON, or plain text.")],
    as_json: AsJson = False,
) -> None:
    """Deliver an event to the wait_for_event that has this key."""
    from flowdrop_temporal.cli import operations

    asyncio.run(operations.deliver(key, json_or_text(value), as_json))


@app.command()
def hooks(
    path: Annotated[Path, Argument(metavar="FILE", help="A workflow, or a folder of them.")],
    as_json: AsJson = False,
) -> None:
    """List the addresses at which webhooks start workflows."""
    from flowdrop_temporal.cli.hooks import show_hooks

    raise Exit(show_hooks(path, as_json))


@app.command()
def doctor(workflows: Workflows = None, as_json: AsJson = False) -> None:
    """Check the set-up: the server, workers, search, public URL, blob store and exporter."""
    from flowdrop_temporal.cli.doctor import check_setup

    raise Exit(asyncio.run(check_setup(as_json, workflows)))


@app.command()
def replay(
    limit: Annotated[int | None, Option(min=1, help="Only the newest.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check that the open runs replay on this release. Do so before a deploy."""
    from flowdrop_temporal.cli.replay import replay_open_runs

    raise Exit(asyncio.run(replay_open_runs(limit, as_json)))


@app.command()
def nodes(
    id: Annotated[str | None, Argument(metavar="[TYPE]", help="Show this one in full.")] = None,
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    as_json: AsJson = False,
) -> None:
    """List the node types."""
    from flowdrop_temporal.cli import offline

    offline.catalogue(id, nodes, node_types, as_json)


@app.command()
def graph(file: File, as_json: AsJson = False) -> None:
    """Draw a workflow, as Mermaid."""
    from flowdrop_temporal.cli import offline

    offline.draw(file, as_json)

"""The commands and their options. Each imports its work late, so that `--help` stays quick."""

import asyncio
import logging
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from flowdrop_temporal.cli.options import (
    AsJson,
    NodeModules,
    NodeTypes,
    Reason,
    RunId,
    Stubs,
    Workflows,
)
from flowdrop_temporal.cli.output import say, show_json
from flowdrop_temporal.errors import FlowDropError, InvalidWorkflowError

REFUSED = 2

app = Typer(
    help="Run FlowDrop workflows on Temporal.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

File = Annotated[Path, Argument(metavar="FILE", help="A workflow, as JSON or YAML.")]
NewId = Annotated[
    str | None, Option("--id", help="The run's id. If that run exists, it is carried on.")
]
Status = Literal["pending", "running", "paused", "completed", "failed", "cancelled"]


def run_command() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    try:
        app(prog_name="flowdrop-temporal")
    except FlowDropError as error:
        say(f"error: {error}", "red")
        if "--json" in sys.argv:
            details = {"details": error.problems} if isinstance(error, InvalidWorkflowError) else {}
            show_json({"success": False, "error": str(error), "error_code": error.code, **details})
        sys.exit(REFUSED)


@app.command()
def demo(as_json: AsJson = False) -> None:
    """Show call-and-wait, pause, resume and cancel, against a remote on this machine."""
    from flowdrop_temporal.cli.demo import demonstrate

    asyncio.run(demonstrate(as_json))


@app.command()
def run(
    file: File,
    pairs: Annotated[
        list[str] | None,
        Option("-i", "--input", metavar="NAME=VALUE", help="An input, as JSON or as plain text."),
    ] = None,
    inputs: Annotated[str | None, Option(metavar="JSON", help="Inputs, as one object.")] = None,
    message: Annotated[str | None, Option(help="Text for every chat_input node.")] = None,
    stubs: Stubs = None,
    answers: Annotated[
        list[str] | None, Option("--answer", metavar="JSON", help="Answers prompts, in order.")
    ] = None,
    id: NewId = None,
    detach: Annotated[bool, Option("--detach", help="Leave it to `worker` or `serve`.")] = False,
    port: Annotated[int | None, Option(min=1, max=65535, help="For callbacks.")] = None,
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    workflows: Workflows = None,
    as_json: AsJson = False,
) -> None:
    """Run a workflow to its end. Exit status: 0 completed, 1 failed, 2 refused, 3 cancelled."""
    from flowdrop_temporal.cli import running

    request = running.Request(
        file,
        pairs or [],
        inputs,
        message,
        stubs,
        answers or [],
        id,
        detach,
        port,
        nodes,
        node_types,
        workflows,
        as_json,
    )
    raise Exit(asyncio.run(running.run(request)))


@app.command()
def validate(
    paths: Annotated[list[Path], Argument(metavar="FILE...", help="Files or folders.")],
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    workflows: Workflows = None,
    stubs: Stubs = None,
    as_json: AsJson = False,
) -> None:
    """Print every error and warning, and the executors that are missing."""
    from flowdrop_temporal.cli import files

    raise Exit(files.check(paths, nodes, node_types, workflows, stubs, as_json))


@app.command()
def serve(
    host: Annotated[str, Option(help="Beyond loopback takes FLOWDROP_TOKENS.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    workflows: Workflows = None,
    worker: Annotated[bool, Option(help="Also run a worker.")] = True,
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
) -> None:
    """Serve the HTTP API, with a worker."""
    from flowdrop_temporal.cli import services

    asyncio.run(
        services.serve(
            host, port, workflows, with_worker=worker, nodes=nodes, node_types=node_types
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
def runs(
    workflow: Annotated[str | None, Option(help="Only this workflow's.")] = None,
    status: Annotated[Status | None, Option(help="Only those in this status.")] = None,
    limit: Annotated[int, Option(min=1)] = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from flowdrop_temporal.cli import operations

    asyncio.run(operations.runs(workflow, status, limit, as_json))


@app.command()
def status(id: RunId, as_json: AsJson = False) -> None:
    """Show where a run stands."""
    from flowdrop_temporal.cli import operations

    asyncio.run(operations.status(id, as_json))


def _signal_command(action: Literal["cancel", "pause", "resume"], help: str) -> None:
    @app.command(action, help=help)
    def send(id: RunId, reason: Reason = None, as_json: AsJson = False) -> None:
        from flowdrop_temporal.cli import operations

        asyncio.run(operations.signal(action, id, reason, as_json))


_signal_command("cancel", "End a run, once its jobs in flight have finished.")
_signal_command("pause", "Hold a run, once its jobs in flight have finished.")
_signal_command("resume", "Let a paused run go on.")


@app.command()
def rerun(
    source: RunId, id: NewId = None, nodes: NodeModules = None, as_json: AsJson = False
) -> None:
    """Start a new run with the workflow and the inputs of an earlier one."""
    from flowdrop_temporal.cli import running

    raise Exit(asyncio.run(running.rerun(source, id, nodes, as_json)))


@app.command()
def inbox(as_json: AsJson = False) -> None:
    """List the prompts that wait for a person."""
    from flowdrop_temporal.cli import operations

    asyncio.run(operations.inbox(as_json))


@app.command(context_settings={"ignore_unknown_options": True})  # a value may be negative
def answer(
    id: Annotated[str, Argument(metavar="ID", help="The prompt's id, from `inbox`.")],
    value: Annotated[str, Argument(metavar="VALUE", help="yes, no, an option, text or JSON.")],
    as_json: AsJson = False,
) -> None:
    """Answer a prompt."""
    from flowdrop_temporal.cli import operations

    asyncio.run(operations.answer(id, value, as_json))


@app.command()
def nodes(
    id: Annotated[str | None, Argument(metavar="[TYPE]", help="Show this one in full.")] = None,
    nodes: NodeModules = None,
    node_types: NodeTypes = None,
    as_json: AsJson = False,
) -> None:
    """List the node types."""
    from flowdrop_temporal.cli import files

    files.catalogue(id, nodes, node_types, as_json)


@app.command()
def graph(file: File, as_json: AsJson = False) -> None:
    """Draw a workflow, as Mermaid."""
    from flowdrop_temporal.cli import files

    files.draw(file, as_json)

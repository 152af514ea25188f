"""`run`: reads the workflow and the inputs that were typed, and starts the run."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from flowdrop_temporal.cli import options
from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.foreground import (
    ForegroundOptions,
    calls_back,
    run_in_foreground,
)
from flowdrop_temporal.cli.output import say, show, show_json
from flowdrop_temporal.cli.prompts import user
from flowdrop_temporal.cli.team_code import nodes_of
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.rpc import new_id
from flowdrop_temporal.client.run_ids import refuse_another_launch
from flowdrop_temporal.core.errors import InputError, NotFoundError
from flowdrop_temporal.core.values import LaunchInputs
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.files import load_folder, load_workflow
from flowdrop_temporal.graph.input_checks import check_inputs
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.nodes.registry import catalogue_of
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.settings import Settings


@dataclass(frozen=True)
class RunArguments:
    """A workflow and its inputs, as they were typed."""

    file: Path
    pairs: list[str]
    inputs: str | None
    stubs: list[str] | None
    nodes: list[str] | None
    node_types: Path | None
    workflows: Path | None

    @asynccontextmanager
    async def connected(
        self, *, checks_inputs: bool = True
    ) -> AsyncIterator[tuple[FlowDrop, Plan, LaunchInputs]]:
        settings, nodes = Settings.load(), nodes_of(self.nodes)
        workflow, stubs = load_workflow(self.file), options.stubs_of(self.stubs)
        folder = options.folder_of(self.file, self.workflows)
        node_types, others = (
            self.node_types or folder,
            load_folder(folder).workflows if folder else {},
        )

        def prepared(catalogue: Catalogue) -> tuple[Plan, LaunchInputs]:
            plan = compile_workflow(workflow, catalogue, workflows=others, stubs=stubs)
            inputs = self._inputs(plan)
            if checks_inputs:
                check_inputs(plan.contract, inputs)
            return plan, inputs

        # Refuse a bad workflow before a server starts. With `FLOWDROP_CLIENT` that has to wait,
        # since the team's client may bring more node types.
        early = None if settings.client else prepared(catalogue_of(nodes, node_types, settings))
        async with connected(nodes, node_types, settings) as flowdrop:
            others = flowdrop.workflows | others
            yield flowdrop, *(early or prepared(flowdrop.plugin.catalogue))

    def _inputs(self, plan: Plan) -> LaunchInputs:
        inputs = options.json_of("{}" if self.inputs is None else self.inputs, "--inputs")
        if not isinstance(inputs, dict):
            raise InputError("--inputs must be a JSON object")
        schemas = {declared.name: declared.schema for declared in plan.contract.inputs}
        for name, text in (options.pair(each, "-i") for each in self.pairs):
            inputs[name] = options.json_or_text(text, schemas.get(name))
        return inputs


async def run(
    source: RunArguments,
    message: str | None,
    id: str | None,
    how: ForegroundOptions,
    *,
    detach: bool,
    session: str | None = None,
    labels: list[str] | None = None,
) -> int:
    own_labels = options.labels_of(labels)
    if detach and (how.answers or how.port):
        raise InputError("--detach leaves at once, so it takes neither --answer nor --port")
    has_id_alone = id is not None and not source.pairs and source.inputs is message is None
    async with source.connected(checks_inputs=not has_id_alone) as (flowdrop, plan, inputs):
        id = id if id is not None else new_id(plan.workflow_id)
        if existing := await _launch_of(flowdrop, id):
            wanted = replace(existing, plan=plan)
            if not has_id_alone:
                wanted = replace(
                    wanted, inputs=inputs, message=message, session=session, state=None
                )
            refuse_another_launch(id, existing, wanted)

        async def start() -> None:
            by = await launcher_in(flowdrop, session)
            await flowdrop.start(
                plan, inputs, id=id, message=message, session=session, by=by, labels=own_labels
            )
            if session:
                await tell_of_earlier_turns(flowdrop, session, by)

        if detach:
            warn_if_none_can_call_back(flowdrop, plan)
            if not existing:
                await start()
            show_queued(flowdrop, id, how.as_json)
            return 0
        return await run_in_foreground(flowdrop, id, plan, start, how)


async def launcher_in(flowdrop: FlowDrop, session: str | None) -> str | None:
    """The user at the terminal, or nobody in a session that was begun without an identity."""
    is_unowned = session and not await flowdrop.sessions.owner(session, default=user())
    return None if is_unowned else user()


async def tell_of_earlier_turns(flowdrop: FlowDrop, session: str, by: str | None) -> None:
    if (ahead := (await flowdrop.sessions.get(session, by=by)).open_runs)[1:]:
        say(f"It waits for the session's earlier turns, of which {ahead[0]} is the first.")


async def _launch_of(flowdrop: FlowDrop, id: str) -> Launch | None:
    try:
        return await flowdrop.run(id).launch()
    except NotFoundError:
        return None


def warn_if_none_can_call_back(flowdrop: FlowDrop, plan: Plan) -> None:
    if calls_back(plan) and not flowdrop.public_url:
        advice = "Set FLOWDROP_PUBLIC_URL to the address of `serve`."
        say(f"warning: call_and_wait will fail, as no remote could answer it. {advice}", "yellow")


def show_queued(flowdrop: FlowDrop, id: str, as_json: bool) -> None:
    say(f"Queued for a worker of the task queue {flowdrop.task_queue}.")
    if as_json:
        show_json({"execution_id": id, "status": "queued"})
    else:
        show(id)

"""Test your workflows on a real Temporal dev server. Needs pytest, and the extra `embedded`.

pytest_plugins = ["flowdrop_temporal.testing"]          # in conftest.py

async def test_a_silent_vendor_is_escalated(flowdrop_test):
    async with flowdrop_test(stubs={"order": {"id": 7}}) as test:
        run = await test.start("check.yml")
        await test.expire(run, "verdict")                # three days pass
        await test.answer(run, "escalate", True)
        assert (await run.result()).status == "completed"
"""

import asyncio
import dataclasses
import inspect
import socket
import subprocess
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pytest
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import Worker

from flowdrop_temporal.cli import embedded, keeper
from flowdrop_temporal.cli.programs import find_temporal
from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.durable.messages import INTERRUPT_PREFIX, INTERRUPT_WORKFLOWS
from flowdrop_temporal.durable.plugin import FlowDropPlugin
from flowdrop_temporal.durable.wire import pack
from flowdrop_temporal.engine.report import RunResult
from flowdrop_temporal.errors import UnavailableError
from flowdrop_temporal.graph.files import load_workflow
from flowdrop_temporal.graph.jobs import Verdict
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.workflow import Workflow
from flowdrop_temporal.limits import MAX_WAIT
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.contract import Node, node
from flowdrop_temporal.settings import Settings
from flowdrop_temporal.values import Json

Stub = dict[str, Json] | Callable[[dict[str, Json]], Any]
"""A node's outputs, or a function from its inputs to them. That may be async, and may raise."""

PATIENCE = 60


class DevServer:
    """A Temporal dev server on a free port, which cannot outlive this process."""

    def __init__(self, folder: Path, *dynamic_config: str, options: Iterable[str] = ()) -> None:
        [self.port] = embedded.free_ports(0)
        self.address = f"127.0.0.1:{self.port}"
        self._database = folder / "temporal.db"
        self._options = (*embedded.tuned(*dynamic_config), *options)

    def __enter__(self) -> Self:
        temporal, options = asyncio.run(find_temporal()), ("--headless", *self._options)
        command = embedded.server_command(temporal, self._database, self.port, *options)
        with self._database.with_suffix(".log").open("ab") as log:
            self._process = keeper.tethered(command, stdout=subprocess.DEVNULL, stderr=log)
        asyncio.run(self._until_ready())
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    async def _until_ready(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and self._process.poll() is None:
            try:
                socket.create_connection(("127.0.0.1", self.port)).close()
                await (await Client.connect(self.address)).count_workflows()
                return
            except (OSError, RuntimeError, RPCError):
                await asyncio.sleep(0.05)
        raise UnavailableError(f"Temporal did not start: see {self._database.with_suffix('.log')}")


@dataclasses.dataclass(frozen=True)
class Harness:
    """A worker on a task queue of its own. Its methods wait until the named node is waiting."""

    flowdrop: FlowDrop
    stubs: Mapping[str, Stub]

    def compile(self, workflow: Workflow | str | PathLike[str]) -> Plan:
        workflow = workflow if isinstance(workflow, Workflow) else load_workflow(workflow)
        fixed = {id: stub if isinstance(stub, dict) else {} for id, stub in self.stubs.items()}
        return self._with_functions(self.flowdrop.compile(workflow, fixed))

    async def start(
        self,
        workflow: Workflow | str | PathLike[str],
        inputs: Mapping[str, Json] | None = None,
        *,
        message: str | None = None,
    ) -> Run:
        return await self.flowdrop.start(self.compile(workflow), inputs, message=message)

    async def waiting(self, run: Run, node_id: str) -> dict[str, Json]:
        """The node's pending interrupt. Fails the test if the run ends first."""
        async with asyncio.timeout(PATIENCE):
            async for event in run.events():
                if event.type == "interrupt.created" and event.data["node_id"] == node_id:
                    for each in await run.interrupts(pending=True):
                        if each["id"] == event.data["interrupt_id"]:
                            return each
        raise AssertionError(f"{node_id} is not waiting, and the run is over: {await run.result()}")

    async def answer(self, run: Run, node_id: str, value: Json) -> None:
        """Answer a prompt, a call-and-wait or a `wait_for_event`."""
        interrupt = await self.waiting(run, node_id)
        if interrupt["type"] == "event":
            await self.flowdrop.deliver(interrupt["context"]["key"], value)
        elif interrupt["type"] == "external_call":
            await self.flowdrop.callback(interrupt["id"], value)
        else:
            await self.flowdrop.answer(interrupt["id"], value)
        await self._until_closed(run, interrupt["id"])

    async def expire(self, run: Run, node_id: str) -> None:
        """Make the node's deadline, or the time that its timer waits for, come now."""
        interrupt, client = await self.waiting(run, node_id), self.flowdrop.client
        id, never = interrupt["id"], time.time() + 2 * MAX_WAIT
        if interrupt["type"] == "timer":
            verdict = Verdict(id, "resolved", time.time())
            await rpc.handle(client, run.id).signal("verdict", pack(verdict))
        elif interrupt["type"] in INTERRUPT_WORKFLOWS and interrupt["expiresAt"]:
            await rpc.handle(client, INTERRUPT_PREFIX + id).signal("expire", pack(never))
        else:
            raise AssertionError(f"{node_id} has no deadline that a test can bring forward")
        await self._until_closed(run, id)

    async def compensation(self, run: Run) -> RunResult:
        """The result of the run that `on_cancel` or `on_failure` starts when this one ends."""
        async with asyncio.timeout(PATIENCE):
            result = await run.result()
            if not (id := result.metadata.get("compensation_run_id")):
                raise AssertionError(f"the run started no compensation: {result}")
            return await self.flowdrop.run(id).result()

    async def _until_closed(self, run: Run, id: str) -> None:
        async with asyncio.timeout(PATIENCE):
            async for event in run.events():
                is_closing = event.type in ("interrupt.resolved", "interrupt.expired")
                if is_closing and event.data["interrupt_id"] == id:
                    return

    def _with_functions(self, plan: Plan) -> Plan:
        steps = [
            dataclasses.replace(
                step, executor=f"stub:{step.id}", settings={}, pure=False, pure_around_call=False
            )
            if callable(self.stubs.get(step.id))
            else step
            for step in plan.steps
        ]
        children = {id: self._with_functions(child) for id, child in plan.children.items()}
        return dataclasses.replace(plan, steps=steps, children=children)


@asynccontextmanager
async def harness(
    address: str,
    *,
    nodes: Iterable[Node[..., Any]] = (),
    stubs: Mapping[str, Stub] = {},
    workflows: Iterable[Workflow] | str | PathLike[str] = (),
    node_types: str | PathLike[str] | None = None,
    client_options: Mapping[str, Any] = {},
    **settings: Any,
) -> AsyncIterator[Harness]:
    """`stubs` are by node id. `settings` are those of `Settings`, such as `trusted_hosts`."""
    functions = [_as_node(id, stub) for id, stub in stubs.items() if callable(stub)]
    own: dict[str, Any] = {
        "task_queue": f"test-{uuid.uuid4()}",
        "public_url": "http://callbacks.test",
    }
    plugin = FlowDropPlugin(
        [*nodes, *functions],
        node_types=node_types,
        workflows=workflows,
        settings=Settings(**(own | settings)),
    )
    flowdrop = FlowDrop(await Client.connect(address, plugins=[plugin], **client_options))
    async with Worker(flowdrop.client, task_queue=flowdrop.task_queue):
        yield Harness(flowdrop, stubs)


def _as_node(id: str, function: Callable[[dict[str, Json]], Any]) -> Node[..., Any]:
    async def stub(context: Context) -> dict[str, Json]:
        outputs = function(context.task.inputs)
        return (await outputs if inspect.isawaitable(outputs) else outputs) or {}

    return node(id=f"stub:{id}", executor=f"stub:{id}")(stub)


@pytest.fixture(scope="session")
def temporal_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[DevServer]:
    with DevServer(tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture
def flowdrop_test(
    temporal_server: DevServer,
) -> Callable[..., AbstractAsyncContextManager[Harness]]:
    """`harness`, on the session's server."""
    return partial(harness, temporal_server.address)

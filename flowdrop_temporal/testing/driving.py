"""A worker for one test, and the means to take a run through its waits."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from os import PathLike
from typing import Any

from temporalio.client import Client
from temporalio.worker import Worker

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.mailboxes import Mailboxes
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.client.sleeping_interrupts import SleepingInterrupts
from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.report import RunResult
from flowdrop_temporal.graph.compiler import compile_with_stubs
from flowdrop_temporal.graph.files import load_workflow
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.workflow import Workflow
from flowdrop_temporal.jobs.verdicts import CLOSING_EVENTS, Verdict
from flowdrop_temporal.jobs.votes import Panel
from flowdrop_temporal.jobs.waits import KINDS
from flowdrop_temporal.jobs.waits.event import EventWait
from flowdrop_temporal.nodes.decorator import Executor
from flowdrop_temporal.protocol.events import Delivery
from flowdrop_temporal.protocol.interrupts import Answer, InterruptInput
from flowdrop_temporal.protocol.names import INTERRUPT_PREFIX, MAILBOX_PREFIX
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.settings import Settings
from flowdrop_temporal.testing.stubs import StandIns, Stub
from flowdrop_temporal.worker.plugin import FlowDropPlugin

_REMINDED = "interrupt.reminded"


class Harness:
    """Starts runs, and answers or expires their waits.

    Each method waits until the named node is waiting, and fails after `patience` seconds.
    """

    patience: float = 60

    def __init__(self, flowdrop: FlowDrop, stand_ins: StandIns) -> None:
        self.flowdrop, self.calls, self._stand_ins = flowdrop, stand_ins.payloads, stand_ins

    def compile(self, workflow: Workflow | str | PathLike[str]) -> Plan:
        workflow = workflow if isinstance(workflow, Workflow) else load_workflow(workflow)
        known = self.flowdrop.plugin.catalogue, self.flowdrop.workflows
        plan, stubbed = compile_with_stubs(workflow, *known, self._stand_ins.outputs)
        return self._stand_ins.put_into(plan, stubbed)

    async def start(
        self,
        workflow: Workflow | str | PathLike[str],
        inputs: Mapping[str, Json] | None = None,
        *,
        message: str | None = None,
        session: str | None = None,
        by: str | None = None,
        labels: Mapping[str, Json] | None = None,
    ) -> Run:
        return await self.flowdrop.start(
            self.compile(workflow), inputs, message=message, session=session, by=by, labels=labels
        )

    async def waiting(self, run: Run, node_id: str) -> dict[str, Json]:
        """The node's pending interrupt. Fails the test if the run ends first."""
        if node_id not in (nodes := [node.id for node in (await run.launch()).plan.nodes]):
            raise AssertionError(f"{run.id} has no node {node_id!r}, only {', '.join(nodes)}")
        async with self._within_patience(run, f"{node_id} is not waiting"):
            async for event in run.events():
                if event.type == "interrupt.created" and event.data["node_id"] == node_id:
                    for each in await run.interrupts(pending=True):
                        if each["id"] == event.data["interrupt_id"]:
                            return each
        raise AssertionError(f"{node_id} is not waiting, and the run is over: {await run.result()}")

    async def answer(
        self,
        run: Run,
        node_id: str,
        value: Json,
        *,
        by: str | None = None,
        groups: Iterable[str] = (),
        comment: str | None = None,
    ) -> None:
        """Answer a prompt, a call-and-wait or a `wait_for_event`, or vote on an approval."""
        interrupt = await self.waiting(run, node_id)
        id, answered_by = interrupt["id"], KINDS[interrupt["type"]].answered_by
        if answered_by == "event":
            await self._deliver(interrupt, value)
        elif answered_by == "callback":
            await self.flowdrop.callback(id, value, by=by)
        elif answered_by == "person":
            await self.flowdrop.answer(id, value, by=by, groups=groups, comment=comment)
            tally = (await self.flowdrop.stored_interrupts.load(id)).tally
            if tally and not tally.is_decided:
                await self._until_announced(run, id, "interrupt.voted", len(tally.votes))
                return
        else:
            raise AssertionError(f"{node_id} waits on a {interrupt['type']}, which takes no answer")
        await self._until_closed(run, id)

    async def expire(self, run: Run, node_id: str) -> None:
        """Make the node's deadline, or the time that its timer waits for, come now."""
        interrupt, client = await self.waiting(run, node_id), self.flowdrop.client
        id, never = interrupt["id"], time.time() + 2 * MAX_WAIT
        if interrupt["scheduledAt"]:
            verdict = Verdict(id, "resolved", time.time())
            await rpc.handle(client, run.id).signal("verdict", pack(verdict))
        elif KINDS[interrupt["type"]].workflow_type and interrupt["expiresAt"]:
            await rpc.handle(client, INTERRUPT_PREFIX + id).signal("expire", pack(never))
            if KINDS[interrupt["type"]].starts_asleep:
                await SleepingInterrupts(client).wake(id)
        else:
            raise AssertionError(f"{node_id} has no deadline that a test can bring forward")
        await self._until_closed(run, id)

    async def remind(self, run: Run, node_id: str) -> None:
        """Make the prompt's next reminder come now."""
        id, panel = await self._panel(run, node_id)
        if not panel.remind_every:
            raise AssertionError(f"{node_id} has no remind_every")
        events = [each async for each in run.events(follow=False)]
        sent = sum((k.type, k.data.get("interrupt_id")) == (_REMINDED, id) for k in events)
        await self.flowdrop.stored_interrupts.signal(id, "remind")
        await self._until_announced(run, id, _REMINDED, sent + 1)

    async def escalate(self, run: Run, node_id: str) -> None:
        """Make the prompt's escalation come now."""
        id, panel = await self._panel(run, node_id)
        if not panel.escalate_after:
            raise AssertionError(f"{node_id} has no escalate_after")
        await self.flowdrop.stored_interrupts.signal(id, "escalate", pack(time.time()))
        await self._until_announced(run, id, "interrupt.escalated", 1)

    async def child(self, run: Run, node_id: str) -> Run:
        """The run of the sub-workflow that the node first started."""
        async with self._within_patience(run, f"{node_id} has started no sub-workflow"):
            async for event in run.events():
                if event.data.get("node_id") == node_id and (id := event.data.get("child_run_id")):
                    return self.flowdrop.run(id)
        raise AssertionError(f"{node_id} started no sub-workflow: {await run.result()}")

    async def compensation(self, run: Run) -> RunResult:
        """The result of the run that `on_cancel` or `on_failure` starts when this one ends."""
        async with self._within_patience(run, "the run has not ended"):
            result = await run.result()
        if not (id := result.metadata.get("compensation_run_id")):
            raise AssertionError(f"the run started no compensation: {result}")
        async with self._within_patience(undoing := self.flowdrop.run(id), f"{id} has not ended"):
            return await undoing.result()

    async def _deliver(self, interrupt: dict[str, Json], value: Json) -> None:
        """Deliver an event.

        A key with a secret is shown masked, so its digest names the mailbox.
        """
        flowdrop, now = self.flowdrop, time.time()
        handle = rpc.handle(flowdrop.client, INTERRUPT_PREFIX + interrupt["id"])
        waiting = (await rpc.argument(flowdrop.client, handle, InterruptInput)).interrupt.waiting
        assert isinstance(waiting, EventWait)
        if not (digest := waiting.key_digest):
            await flowdrop.deliver(interrupt["context"]["key"], value)
            return
        answer = Answer(str(uuid.uuid4()), now, value, None)
        event = Delivery(answer, kept_until=now + flowdrop.settings.event_ttl)
        await Mailboxes(flowdrop.client).deliver(
            MAILBOX_PREFIX + digest, event, flowdrop.task_queue, has_own_id=False
        )

    async def _panel(self, run: Run, node_id: str) -> tuple[str, Panel]:
        id = (await self.waiting(run, node_id))["id"]
        tally = (await self.flowdrop.stored_interrupts.load(id)).tally
        return id, tally.panel if tally else Panel()

    async def _until_announced(self, run: Run, id: str, type: str, times: int) -> None:
        async with self._within_patience(run, f"the interrupt {id} has no {type}"):
            async for event in run.events():
                times -= event.type == type and event.data["interrupt_id"] == id
                if not times:
                    return
        raise AssertionError(f"the run is over, with no {type}: {await run.result()}")

    async def _until_closed(self, run: Run, id: str) -> None:
        async with self._within_patience(run, f"the interrupt {id} is still open"):
            async for event in run.events():
                if event.type in CLOSING_EVENTS and event.data["interrupt_id"] == id:
                    return

    @asynccontextmanager
    async def _within_patience(self, run: Run, complaint: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.patience):
                yield
        except TimeoutError:
            busy = ("pending", "running", "interrupted")
            jobs = [f"{j.node_id} ({j.status})" async for j in run.jobs() if j.status in busy]
            place = ", ".join(jobs) or "no job"
            raise AssertionError(f"after {self.patience} s {complaint}: it is at {place}") from None


@asynccontextmanager
async def harness(
    address: str,
    *,
    nodes: Iterable[Executor[..., Any]] = (),
    stubs: Mapping[str, Stub] = {},
    calls: Iterable[str] = (),
    workflows: Iterable[Workflow] | str | PathLike[str] = (),
    node_types: str | PathLike[str] | None = None,
    client_options: Mapping[str, Any] = {},
    **settings: Any,
) -> AsyncIterator[Harness]:
    """A worker on a task queue of its own. `stubs` and `calls` name nodes by id.

    `settings` are those of `Settings`, such as `trusted_hosts`. None is taken from the environment,
    where a developer may have the webhook or the blob store of a real system.
    """
    own: dict[str, Any] = dict(Settings.model_construct())
    own |= {"task_queue": f"test-{uuid.uuid4()}", "public_url": "http://callbacks.test"}
    stand_ins = StandIns(stubs, calls)
    plugin = FlowDropPlugin(
        [*nodes, *stand_ins.nodes],
        node_types=node_types,
        workflows=workflows,
        settings=Settings(**(own | settings)),
    )
    options = {**client_options, "plugins": [*client_options.get("plugins", ()), plugin]}
    flowdrop = FlowDrop(await Client.connect(address, **options))
    async with Worker(flowdrop.client, task_queue=flowdrop.task_queue):
        yield Harness(flowdrop, stand_ins)

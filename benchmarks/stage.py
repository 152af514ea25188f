"""One tuned dev server, one client, one worker and one remote, shared by all contenders."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx
from temporalio.client import Client
from temporalio.worker import Worker

from benchmarks import handwritten, ours
from benchmarks.work import Contender
from flowdrop_temporal import FlowDrop, FlowDropPlugin, Settings
from flowdrop_temporal.devserver.scripted_model import ScriptedModel
from flowdrop_temporal.graph.workflow import Workflow
from tests.support.remote import Remote

ANSWER = 42
BILLED_RUNS = 10


@dataclass
class Stage:
    flowdrop: FlowDrop
    remote: Remote
    model: ScriptedModel
    metrics_url: str

    def ours(self, workflow: Workflow) -> Contender:
        return ours.contender(self.flowdrop, workflow)

    def by_hand(self, kind: type, argument: object) -> Contender:
        return handwritten.contender(self.flowdrop.client, self.flowdrop.task_queue, kind, argument)

    async def bill(self, run: Contender) -> tuple[str, str]:
        """A run's mean history events, with its children's, and actions as the server counts."""
        client = self.flowdrop.client
        await asyncio.sleep(2)  # the server reports its metrics once a second
        since, before = datetime.now(UTC), await actions(self.metrics_url)
        for _ in range(BILLED_RUNS):
            await run()
            await asyncio.sleep(0.05)  # as between timed runs
        await asyncio.sleep(2)
        listed = client.list_workflows(f"StartTime > '{since.isoformat()}'")
        events = sum([each.history_length async for each in listed])
        billed = await actions(self.metrics_url) - before
        return f"{events / BILLED_RUNS:g}", f"{billed / BILLED_RUNS:g}"


async def actions(metrics_url: str) -> int:
    """The server's own count of what Temporal Cloud would bill."""
    async with httpx.AsyncClient(trust_env=False) as http:
        lines = (await http.get(metrics_url)).text.splitlines()
    return sum(int(float(line.split()[-1])) for line in lines if line.startswith("action{"))


@asynccontextmanager
async def staged(address: str, metrics_url: str, model: ScriptedModel) -> AsyncIterator[Stage]:
    async with Remote() as remote:
        settings = Settings(
            public_url="http://callbacks.test", trusted_hosts=[remote.host], models=model.routes()
        )
        client = await Client.connect(
            address, plugins=[FlowDropPlugin(ours.NODES, settings=settings)]
        )
        flowdrop = FlowDrop(client)

        async def answer(body: dict) -> None:
            if "callback_url" in body:
                await flowdrop.callback(body["interrupt_id"], ANSWER)
            else:
                await client.get_workflow_handle(body["workflow_id"]).signal("answered", ANSWER)

        async with (
            Worker(
                client,
                task_queue=flowdrop.task_queue,
                workflows=handwritten.WORKFLOWS,
                activities=handwritten.ACTIVITIES,
                max_concurrent_activities=500,
            ),
            asyncio.TaskGroup() as answers,
        ):

            async def answer_at_once(call) -> None:
                call.reply(202)
                answers.create_task(answer(json.loads(call.body)))

            remote.on("/at-once", answer_at_once)
            yield Stage(flowdrop, remote, model, metrics_url)

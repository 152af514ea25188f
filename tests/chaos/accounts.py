"""Runs that share a few concurrency keys and one rate limit. Some are cancelled or terminated."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal import ConflictError, UnavailableError, load_workflow
from tests.chaos.vendor import post_until_heard

ACCOUNT = load_workflow(Path(__file__).with_name("workflows") / "account.yml")
PLACES = ACCOUNT.settings["concurrency"]["limit"]
[RATE] = [node.config for node in ACCOUNT.nodes if node.type == "rate_limit"]
RUNS_OF_A_CUSTOMER = 8
FATES = ("cancelled", "failed", *["completed"] * 4)  # a terminated run shows as failed


class Accounts:
    def __init__(self, deployment, http, remote, random):
        self._deployment, self._http, self._remote, self._random = deployment, http, remote, random
        self._fates = {}

    async def work(self, runs, until_closed, patience):
        """Launch all in a row, so that they queue. `patience` is for each hundred runs."""
        with suppress(TimeoutError):  # the audit reports it
            async with asyncio.timeout(patience * (1 + runs / 100)), asyncio.TaskGroup() as group:
                for number in range(runs):
                    customer = number // RUNS_OF_A_CUSTOMER
                    await self._launch(id := f"account-{number}", customer)
                    self._fates[id] = FATES[number % len(FATES)]
                    group.create_task(self._disturb(id))
                for id in self._fates:
                    await until_closed(self._deployment.flowdrop.client.get_workflow_handle(id))

    async def _launch(self, id, customer):
        url = self._remote.url
        inputs = {"begin_url": f"{url}/begin", "end_url": f"{url}/end"}
        launch = {"id": id, "inputs": inputs | {"customer": {"id": customer}}}
        address = f"{self._deployment.url}/workflows/account/execute"
        assert await post_until_heard(self._http, address, launch) == 202

    async def _disturb(self, id):
        """Cancel at any moment, and terminate once the run has its place."""
        flowdrop, fate = self._deployment.flowdrop, self._fates[id]
        await asyncio.sleep(self._random.uniform(0, 3) * (fate == "cancelled"))
        while fate != "completed":
            try:
                if fate == "cancelled":
                    return await flowdrop.run(id).cancel()
                if not (await flowdrop.run(id).summary()).awaits_place:
                    return await flowdrop.client.get_workflow_handle(id).terminate()
            except ConflictError:
                break
            except (UnavailableError, RPCError) as error:
                if getattr(error, "status", None) == RPCStatusCode.NOT_FOUND:
                    break
            await asyncio.sleep(0.2 if len(self._fates) < 50 else 2)
        return None

    async def faults(self, figures):
        faults, spans, passes = [], defaultdict(list), []
        for id, fate in self._fates.items():
            run = self._deployment.flowdrop.run(id)
            summary = await run.summary()
            figures[f"limited runs {summary.status}"] += 1
            if summary.status not in (fate, "completed"):
                faults.append(f"{id} is {summary.status}")
                continue
            events = [(k.type, _seconds(k.time)) async for k in run.events(follow=False)]
            passes += [time for type, time in events if type == "interrupt.resolved"]
            if began := [time for type, time in events if type == "job.started"]:
                ended = dict(events).get("run.completed") or _seconds(summary.finished)
                spans[str((await run.launch()).inputs["customer"])].append((began[0], ended, id))
        for customer, each in spans.items():
            faults += _faults_of_key(customer, each)
        passes.sort()
        figures["jobs through the rate limit"] = len(passes)
        for first, last in zip(passes, passes[RATE["limit"] :], strict=False):
            if last - first < RATE["window"]:
                faults.append(f"{RATE['limit'] + 1} jobs passed in {last - first:.3f} s")
        return faults


def _faults_of_key(customer, spans):
    """`spans` are in the order of the launches. Runs that get places together may begin in any."""
    faults = []
    for index, (began, _, id) in enumerate(spans):
        if sum(start <= began < end for start, end, _ in spans) > PLACES:
            faults.append(f"{id} began while {customer} had no free place")
        if sum(start > began for start, _, _ in spans[:index]) >= PLACES:
            faults.append(f"{id} overtook earlier runs of {customer}")
    return faults


def _seconds(time):
    return datetime.fromisoformat(time).timestamp()

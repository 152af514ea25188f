"""Many runs, while the processes that carry them are killed, or restarted in good order."""

import asyncio
import itertools
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import httpx
from temporalio.service import RPCError

from flowdrop_temporal.protocol.names import MEMORY_WORKFLOW, SESSION_WORKFLOW
from tests.chaos import agents, audit
from tests.chaos.accounts import Accounts
from tests.chaos.approvers import Approvers
from tests.chaos.services import deployed
from tests.chaos.vendor import Vendor, post_until_heard
from tests.support.remote import Remote
from tests.support.runs import eventually

WORKFLOWS = Path(__file__).with_name("workflows")
ROUNDS, OPEN_RUNS, WORKERS = 2, 60, 3
STUCK_AFTER = 300  # seconds
LEDGERS = (SESSION_WORKFLOW, MEMORY_WORKFLOW)


async def storm(folder, runs, seed, *, pause, orderly=False, sweeps=None, limited=None):
    """The figures and the faults. Up to `pause` seconds pass between one stop and the next.

    `orderly` rolls the workers with SIGTERM, and kills nothing. Each process is stopped up to
    `sweeps` times, or else for as long as runs are open. `limited` more runs, by default half as
    many, share concurrency keys and a rate limit.
    """
    random, figures, began = Random(seed), Counter(), time.monotonic()
    rounds = {f"run-{n}": [f"run-{n}/{r}" for r in range(ROUNDS)] for n in range(runs)}
    async with (
        Remote() as remote,
        httpx.AsyncClient(timeout=60, trust_env=False, limits=httpx.Limits()) as http,
        agents.scripted_model() as model,
        deployed(folder, WORKFLOWS, remote, WORKERS, model.routes()) as deployment,
    ):
        talks = agents.Conversations(runs // 6, deployment, http, remote, model, random)
        async with asyncio.TaskGroup() as answers:
            vendor, is_over = Vendor(remote, http, answers, random), asyncio.Event()
            disturb = _roll if orderly else _kill
            answers.create_task(
                disturb(deployment, random, pause, figures, _sweeps(sweeps, is_over))
            )
            approvers = Approvers(deployment.flowdrop, remote, random)
            accounts = Accounts(deployment, http, remote, random)
            await asyncio.gather(
                _drive(deployment, http, remote, rounds),
                talks.talk(_until_closed, STUCK_AFTER),
                approvers.decide(runs // 3, STUCK_AFTER),
                accounts.work(limited or runs // 2, _until_closed, STUCK_AFTER),
            )
            is_over.set()
        figures["seconds"] = round(time.monotonic() - began)

        faults, flowdrop = await talks.faults(figures), deployment.flowdrop
        for id, items in rounds.items():
            faults += await audit.faults_of_run(flowdrop.run(id), items, vendor)
        faults += await approvers.faults(figures)
        faults += await accounts.faults(figures)
        # A delete erases a session's histories, so they are replayed first.
        await _left_open(flowdrop.client, but=LEDGERS)
        faults += await audit.faults_of_histories(flowdrop.client, figures)
        await talks.delete_sessions()
        faults += [f"{id} is still open" for id in await _left_open(flowdrop.client)]

    calls = [*vendor.asked.values(), *vendor.used.values()]
    figures["outbound calls"] = sum(map(len, calls))
    figures["repeated calls"] = figures["outbound calls"] - len(calls)
    figures.update(f"answers told {s}" for each in vendor.replies.values() for s in each.values())
    if orderly and (figures["repeated calls"] or figures["agents' calls repeated"]):
        faults.append("an orderly restart repeated a job")
    return figures, faults


async def _drive(deployment, http, remote, rounds):
    room = asyncio.Semaphore(OPEN_RUNS)

    async def see_through(id):
        inputs = {"rounds": rounds[id], "ask_url": f"{remote.url}/ask"}
        launch = {"id": id, "inputs": inputs | {"use_url": f"{remote.url}/use"}}
        async with room:
            status = await post_until_heard(
                http, f"{deployment.url}/workflows/chaos/execute", launch
            )
            assert status == 202, status
            with suppress(TimeoutError):  # the audit reports it
                async with asyncio.timeout(STUCK_AFTER):
                    await _until_closed(deployment.flowdrop.client.get_workflow_handle(id))

    await asyncio.gather(*map(see_through, rounds))


async def _until_closed(handle):
    while True:
        with suppress(RuntimeError, OSError, RPCError):
            if (await handle.describe()).close_time:
                return
        await asyncio.sleep(2)


async def _left_open(client, but=()):
    """An interrupt may close after its run: a task lost with a worker comes again in 10 s."""

    async def open_ids():
        listed = client.list_workflows("ExecutionStatus = 'Running'")
        return [each.id async for each in listed if each.workflow_type not in but]

    async def all_are_closed():
        return not await open_ids()

    with suppress(TimeoutError):  # the caller reports them
        await eventually(all_are_closed)
    return await open_ids()


def _sweeps(most, is_over):
    """One at least, so that every process is stopped however fast the runs are."""
    return itertools.takewhile(
        lambda n: not n or (n != most and not is_over.is_set()), itertools.count()
    )


async def _kill(deployment, random, pause, figures, sweeps):
    victims = [deployment.server, deployment.api, *deployment.workers]
    for _ in sweeps:
        for victim in random.sample(victims, len(victims)):
            await asyncio.sleep(random.uniform(0, pause))
            await victim.stop(signal.SIGKILL)
            figures[f"{victim.name.partition('-')[0]} killed"] += 1
            await victim.start()
            if victim.process.returncode is not None:
                raise AssertionError(f"{victim.name} did not come back: see {victim.log}")


async def _roll(deployment, random, pause, figures, sweeps):
    for worker in (each for _ in sweeps for each in deployment.workers):
        await asyncio.sleep(random.uniform(0, pause))
        async with httpx.AsyncClient(timeout=60, trust_env=False) as http:
            await http.get(f"http://127.0.0.1:{worker.port}")  # the probe answers once it works
        began = time.monotonic()
        status = await worker.stop(signal.SIGTERM)
        assert status == 0, f"{worker.name} ended with {status}: see {worker.log}"
        figures["workers restarted"] += 1
        figures["longest stop, ms"] = max(
            figures["longest stop, ms"], round(1000 * (time.monotonic() - began))
        )
        await worker.start()

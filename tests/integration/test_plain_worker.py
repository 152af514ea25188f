"""A team's `Worker(client, task_queue=...)` is safe for our runs, and stays as they set it."""

import asyncio
import json
import signal
import sys
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import pytest
from temporalio import activity, workflow
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import SetWorkerDeploymentCurrentVersionRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkerDeploymentVersion
from temporalio.service import RPCError
from temporalio.worker import Replayer, Worker, WorkerDeploymentConfig

from flowdrop_temporal import FlowDrop, FlowDropPlugin, node
from flowdrop_temporal.client import eager_start
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.protocol.names import RUN_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.worker.plugin import WORKFLOWS
from tests.support.flows import flow
from tests.support.runs import ends, eventually, histories, reaches

ONE_NODE = flow("nodes: {a: text_input}")


@workflow.defn(sandboxed=False)
class Theirs:
    @workflow.run
    async def run(self, fails: bool) -> None:
        if fails:
            raise ValueError("as they wish")
        await workflow.execute_local_activity("meet", start_to_close_timeout=timedelta(minutes=1))


@pytest.fixture
def connect(temporal_server, patient):
    queue = f"plain-{uuid.uuid4()}"

    async def connect(*nodes):
        client = await Client.connect(temporal_server.address, plugins=[FlowDropPlugin(nodes)])
        return FlowDrop(client, task_queue=queue)

    return connect


def worker_of(flowdrop, **options):
    options["sticky_queue_schedule_to_start_timeout"] = timedelta(seconds=1)
    return Worker(flowdrop.client, task_queue=flowdrop.task_queue, **options)


async def events_of(flowdrop, id, type):
    history = await flowdrop.client.get_workflow_handle(id).fetch_history()
    return [event for event in history.events if event.event_type == type]


async def test_a_job_runs_once_though_its_worker_stalls_before_the_sdk_would_heartbeat(
    cli, connect, remote
):
    flowdrop = await connect()
    remote.hold("/pay")

    async def reply_at_once(repeat):
        repeat.reply()

    plain = (sys.executable, str(Path(__file__).parents[2] / "workers" / "alongside.py"))
    async with cli.start(command=plain, FLOWDROP_TASK_QUEUE=flowdrop.task_queue) as worker:
        workflow = flow(f"nodes: {{pay: {{type: http_request, url: '{remote.url}/pay'}}}}")
        run = await flowdrop.start(workflow)
        call = await remote.call("/pay")
        remote.on("/pay", reply_at_once)
        await asyncio.sleep(7.5)
        worker.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(5.5)
        worker.process.send_signal(signal.SIGCONT)
        call.reply()
        await ends(run)
    assert len(remote.calls) == 1


async def test_what_the_team_has_set_is_kept(connect):
    flowdrop = await connect()
    theirs = {"max_concurrent_workflow_tasks": 40, "max_cached_workflows": 1000}
    async with worker_of(flowdrop, **theirs) as worker:
        assert worker.config(active_config=True).items() >= theirs.items()

    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(2) as threads:
        shared = worker_of(flowdrop, workflows=[Theirs], activity_executor=threads)
    async with shared:
        config = shared.config(active_config=True)
    for option in ("max_cached_workflows", "max_heartbeat_throttle_interval"):
        assert config[option] == shared.config()[option]


async def test_their_workflows_keep_their_slots_and_their_limits(connect):
    """A local activity holds its workflow task's slot."""
    flowdrop, present, most, all_here = await connect(), 0, 0, asyncio.Event()

    @activity.defn
    async def meet() -> None:
        nonlocal present, most
        most = max(most, present := present + 1)
        if present == 15:
            all_here.set()
        await all_here.wait()
        present -= 1

    options = {"workflows": [Theirs], "activities": [meet], "max_concurrent_local_activities": 15}
    async with worker_of(flowdrop, **options), asyncio.timeout(60):
        queue, execute = flowdrop.task_queue, flowdrop.client.execute_workflow
        await asyncio.gather(
            *(execute(Theirs.run, False, id=f"{queue}-{n}", task_queue=queue) for n in range(20))
        )
    assert most == 15


@pytest.mark.parametrize("workflows", [[], [Theirs]], ids=["alone", "shared"])
async def test_few_of_our_workflow_tasks_are_at_work_at_once(connect, workflows):
    present, most = 0, 0

    @node(pure=True)
    async def lingers() -> None:  # in a local activity, and so within its workflow task
        nonlocal present, most
        most = max(most, present := present + activity.info().is_local)
        await asyncio.sleep(0.7)
        present -= activity.info().is_local

    flowdrop = await connect(lingers)
    runs = [await flowdrop.start(flow("nodes: {a: lingers}")) for _ in range(30)]
    async with worker_of(flowdrop, workflows=workflows):
        assert {(await run.result()).status for run in runs} == {"completed"}
    assert 1 < most <= 10


async def test_runs_that_are_read_do_not_stall_on_a_worker_with_no_cache(connect, steps):
    @node(pure=True)
    async def slow() -> None:
        await asyncio.sleep(0.1)

    flowdrop = await connect(slow, steps.node)
    nodes = {f"{type}{n}": type for n in range(3) for type in ("step", "slow")}
    edges = [f"{a} -> {b}" for a, b in pairwise(nodes)]

    async def read(run):
        while not (await run.summary()).is_over:
            await run.result_so_far()
            await asyncio.sleep(0.02)

    async with worker_of(flowdrop, max_cached_workflows=0) as worker:
        assert worker.config(active_config=True)["max_cached_workflows"] == 0
        workflow = flow(json.dumps({"nodes": nodes, "edges": edges}))
        runs = [await flowdrop.start(workflow) for _ in range(4)]
        await asyncio.gather(*map(read, runs), *map(ends, runs))
    for run in runs:
        assert not await events_of(flowdrop, run.id, EventType.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT)


async def test_a_run_moves_between_workers_with_and_without_a_cache_and_replays(connect):
    flowdrop = await connect()
    workflow = flow("""
        nodes: {a: text_input, first: confirmation, b: text_input, second: confirmation,
                c: text_input}
        edges: [a -> first, first.True -> b, b -> second, second.True -> c]
    """)

    async def prompt(node_id):
        id = (await reaches(run, "interrupt.created", node_id=node_id)).data["interrupt_id"]
        await reaches(run, "run.interrupted", interrupt_id=id)
        return id

    async with worker_of(flowdrop):
        run = await flowdrop.start(workflow)
        first = await prompt("first")
    async with worker_of(flowdrop, max_cached_workflows=0):
        await flowdrop.answer(first, True)
        second = await prompt("second")
    async with worker_of(flowdrop):
        await flowdrop.answer(second, True)
        await ends(run)
        for history in await histories(flowdrop):
            replayer = Replayer(workflows=list(WORKFLOWS.values()), debug_mode=True)
            await replayer.replay_workflow(history)


async def test_their_failure_types_fail_their_workflows_and_not_ours(connect, monkeypatch):
    flowdrop = await connect()
    client, queue = flowdrop.client, flowdrop.task_queue

    async def is_left_open(id):
        await eventually(lambda: has_failed(id))
        return not (await flowdrop.run(id).summary()).is_over

    async def has_failed(id):
        is_over = (await flowdrop.run(id).summary()).is_over
        return is_over or await events_of(flowdrop, id, EventType.EVENT_TYPE_WORKFLOW_TASK_FAILED)

    async with worker_of(
        flowdrop, workflows=[Theirs], workflow_failure_exception_types=[Exception]
    ):
        with pytest.raises(WorkflowFailureError):
            await client.execute_workflow(Theirs.run, True, id=queue, task_queue=queue)

        from_the_future = pack({"version": 99})
        newer = await client.start_workflow(
            RUN_WORKFLOW, from_the_future, id=f"{queue}-newer", task_queue=queue
        )
        assert await is_left_open(newer.id)
        await newer.terminate()

        with monkeypatch.context() as bug:
            bug.delattr(Engine, "settle")
            run = await flowdrop.start(ONE_NODE)
            assert await is_left_open(run.id)
            await client.get_workflow_handle(run.id).terminate()


@pytest.mark.parametrize("is_versioned", [True, False], ids=["draining", "unversioned"])
async def test_a_run_goes_to_the_current_version_and_not_to_the_starters_own_worker(
    connect, monkeypatch, is_versioned
):
    monkeypatch.setattr(eager_start, "CHECK_EVERY", 0.5)
    old, new = await connect(), await connect()
    client, queue = old.client, old.task_queue

    def version(build):
        return WorkerDeploymentConfig(WorkerDeploymentVersion(queue, build), True)

    async def make_current():
        request = SetWorkerDeploymentCurrentVersionRequest(
            namespace=client.namespace, deployment_name=queue, build_id="new"
        )
        try:
            return await client.workflow_service.set_worker_deployment_current_version(request)
        except RPCError:  # it has not polled yet
            return None

    async def first_worker():
        await (run := await old.start(ONE_NODE)).result()
        first, *_ = await events_of(old, run.id, EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED)
        return first.workflow_task_completed_event_attributes.identity

    async def goes_to_the_new_one():
        return await first_worker() == "new"

    async with (
        worker_of(old, identity="old", deployment_config=version("old") if is_versioned else None),
        worker_of(new, identity="new", deployment_config=version("new")),
    ):
        await eventually(make_current)
        await eventually(goes_to_the_new_one)


async def test_a_run_starts_eagerly_where_nothing_is_versioned(connect):
    flowdrop = await connect()

    async def starts_eagerly():
        await (run := await flowdrop.start(ONE_NODE)).result()
        [start] = await events_of(flowdrop, run.id, EventType.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED)
        return start.workflow_execution_started_event_attributes.eager_execution_accepted

    async with worker_of(flowdrop):
        await eventually(starts_eagerly)

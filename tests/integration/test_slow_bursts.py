"""A local burst that outlasts its workflow task, which the worker then ends and begins anew."""

from datetime import timedelta

from temporalio.worker import Replayer

from flowdrop_temporal import node
from flowdrop_temporal.client.launches import packed
from flowdrop_temporal.protocol.names import RUN_WORKFLOW
from flowdrop_temporal.workflows.run import local_activities
from flowdrop_temporal.workflows.run.workflow import RunWorkflow
from tests.support.flows import flow
from tests.support.runs import eventually


async def test_its_history_replays(working, monkeypatch):
    monkeypatch.setattr(local_activities, "TIMEOUT", timedelta(minutes=1))

    @node(pure=True)
    async def slow() -> None:
        async def is_in_a_second_task():
            return (await client.get_workflow_handle("slow").describe()).history_length >= 6

        await eventually(is_in_a_second_task)

    async with working(nodes=[slow]) as test:
        client, queue = test.flowdrop.client, test.flowdrop.task_queue
        plan = test.compile(flow("{nodes: {a: slow, b: text_input}, edges: [a -> b]}"))
        launch, timeout = packed(test.flowdrop.launch(plan)), timedelta(seconds=4)
        handle = await client.start_workflow(
            RUN_WORKFLOW, launch, id="slow", task_queue=queue, task_timeout=timeout
        )
        assert (await handle.result())["status"] == "completed"
    await Replayer(workflows=[RunWorkflow]).replay_workflow(await handle.fetch_history())


async def test_it_replays_if_continue_as_new_was_suggested_meanwhile(
    working, restless_server, steps, monkeypatch
):
    """A replay takes the two tasks as one only if the task before them gave no command."""
    monkeypatch.setattr(local_activities, "TIMEOUT", timedelta(minutes=1))

    async def suggestions():
        """What each workflow task was told, once it had begun."""
        events = (await first.fetch_history()).events
        tasks = [e for e in events if e.HasField("workflow_task_started_event_attributes")]
        return [e.workflow_task_started_event_attributes.suggest_continue_as_new for e in tasks]

    @node(pure=True)
    async def slow(a: None, b: None) -> None:
        async def is_suggested():
            return any(await suggestions())

        await eventually(is_suggested)

    text = """
        nodes: {start: step, then: step, a: step, b: step, join: slow, end: step}
        edges: [start -> then, then -> a, then -> b, a.result -> join.a, b.result -> join.b,
                join -> end]
    """
    steps.hold("b")
    async with working(restless_server, [slow]) as test:
        client, queue = test.flowdrop.client, test.flowdrop.task_queue
        launch = packed(test.flowdrop.launch(test.compile(flow(text))))
        handle = await client.start_workflow(
            RUN_WORKFLOW, launch, id=queue, task_queue=queue, task_timeout=timedelta(seconds=4)
        )
        first = client.get_workflow_handle(queue, run_id=handle.first_execution_run_id)

        async def has_seen_a():
            return len(await suggestions()) == 4

        await eventually(has_seen_a)
        steps.release("b")
        assert (await handle.result())["status"] == "completed"
    history = await first.fetch_history()
    await Replayer(workflows=[RunWorkflow], debug_mode=True).replay_workflow(history)

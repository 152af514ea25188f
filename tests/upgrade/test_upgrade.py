"""What the first release left open is finished by today's code, also while both are up."""

import asyncio
import time

import pytest
import yaml
from temporalio.api.enums.v1 import EventType
from temporalio.worker import Worker

from flowdrop_temporal import ConflictError, Context, load_workflow, node, parse_workflow
from flowdrop_temporal.client import sleeping_interrupts
from flowdrop_temporal.engine.migration.requests import MigrationRequest
from flowdrop_temporal.engine.state import Interrupt
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.jobs.waits.call import CallWait
from flowdrop_temporal.protocol.interrupts import InterruptInput, InterruptStart
from flowdrop_temporal.protocol.names import INTERRUPT_PREFIX
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.testing import harness
from tests.support.runs import PATIENCE, ends, eventually, reaches
from tests.upgrade.conftest import QUEUE, WORKFLOWS

BLOB = "b" * 3_000_000


async def launch(http, workflow, id, **inputs):
    reply = await http.post(f"/workflows/{workflow}/execute", json={"id": id, "inputs": inputs})
    assert reply.status_code == 202, reply.text


async def prompts(flowdrop, count):
    async def are_open():
        return len(inbox := await flowdrop.inbox()) == count and inbox

    return await eventually(are_open)


async def failed_tasks(flowdrop, id):
    history = await flowdrop.client.get_workflow_handle(id).fetch_history()
    return [e for e in history.events if e.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_FAILED]


def longer_ask(reply):
    document = yaml.safe_load((WORKFLOWS / "ask.yml").read_text())
    last = list(document["nodes"])[-1]
    document["nodes"]["added"] = {"type": "chat_output", "message": reply}
    document["edges"].append(f"{last} -> added")
    return parse_workflow({"id": "ask", **document})


async def refuses_and_drops_a_migration(flowdrop, id):
    """Its worker ignores the signal, so today's worker has to ignore it in a replay too."""
    with pytest.raises(ConflictError, match="older release"):
        await flowdrop.migrate(id, longer_ask("Refused"))
    request = MigrationRequest("dropped", flowdrop.compile(longer_ask("Dropped")))
    await flowdrop.client.get_workflow_handle(id).signal("migrate", pack(request))
    await flowdrop.run(id).result_so_far()  # a query is answered after the signal


async def test_all_that_the_release_left_open_is_finished(site, remote):
    async def is_down(call):
        call.reply(503)

    remote.on("/held", is_down)
    remote.on("/ship", is_down)
    remote.on("/webhooks", is_down)
    flowdrop = await site.client()

    async with site.released_api() as http, site.worker(site.released):
        await launch(http, "hello", "closed")
        await launch(http, "ask", "prompt", text="Hi")
        await launch(http, "ask", "moved", text="Hi")
        await launch(http, "ask", "blob", text=BLOB)
        await launch(http, "ask", "paused", text="Later")
        await launch(http, "call", "call", url=f"{remote.url}/call")
        await launch(http, "event", "waiter", key="late")
        await launch(http, "held", "held", url=f"{remote.url}/held")
        await launch(http, "rounds", "rounds", url=f"{remote.url}/rounds")
        await launch(
            http, "broken", "broken", charge=f"{remote.url}/pay", ship=f"{remote.url}/ship"
        )
        for id in ("family", "undone"):
            await launch(http, id, id)
        for value in ("one", "two"):
            headers = {"Idempotency-Key": value}
            assert (await http.post("/events/early", json=[value], headers=headers)).is_success
        await site.released("schedule", "create", WORKFLOWS / "hello.yml", "--cron", "0 6 * * *")
        await prompts(flowdrop, 8)
        for id in ("call", "waiter", "held", "undone"):
            await reaches(flowdrop.run(id), "run.interrupted")
        await ends(flowdrop.run("closed"))
        await ends(flowdrop.run("broken"), "failed")
        assert (await http.post("/pipelines/paused/pause", json={})).is_success
        await refuses_and_drops_a_migration(flowdrop, "moved")
    assert (await flowdrop.run("rounds").launch()).version == 1

    remote.on("/held", None)
    remote.on("/ship", None)
    remote.on("/webhooks", None)
    refused_webhooks = len(remote.calls_to("/webhooks"))
    async with site.worker(site.today):
        assert (await flowdrop.migrate("moved", longer_ask("Fixed"))).asked_afresh == []
        for prompt in await flowdrop.inbox():
            await flowdrop.answer(prompt["id"], True)
        await flowdrop.callback((await remote.call("/call")).json["interrupt_id"], "called back")
        await flowdrop.deliver("late", "delivered")
        await flowdrop.run("paused").resume()
        await flowdrop.run("held").retry()
        await flowdrop.run("undone").cancel()
        await flowdrop.deliver("early", ["one again"], id="one")
        await flowdrop.deliver("early", ["three"])
        await flowdrop.schedules.act("hello", "trigger")

        for id, replies in {
            "closed": "Hello",
            "prompt": "Hi",
            "blob": BLOB,
            "paused": "Later",
        }.items():
            assert (await ends(flowdrop.run(id))).replies == [replies]
        assert (await ends(flowdrop.run("moved"))).replies == ["Hi", "Fixed"]
        for id, outputs in {
            "call": {"got": "called back"},
            "waiter": {"got": "delivered"},
            "held": {"status": 200},
            "family": {"all": [{"replies": ["first"]}, {"replies": ["second"]}]},
            "rounds": {"posted": [200] * 19},  # it took on the change when it continued as new
        }.items():
            assert (await ends(flowdrop.run(id))).outputs == outputs
        undoing = (await ends(flowdrop.run("undone"), "cancelled")).metadata["compensation_run_id"]
        assert (await ends(flowdrop.run(undoing))).replies == ["Hello"]

        for value in ("one", "two", "three"):
            run = await flowdrop.start(load_workflow(WORKFLOWS / "event.yml"), {"key": "early"})
            assert (await ends(run)).outputs == {"got": [value]}

        async def scheduled():
            return (await flowdrop.schedules.get("hello")).recent_runs

        assert (await ends(flowdrop.run((await eventually(scheduled))[0]))).replies == ["Hello"]

        def has_announced_each_end():
            events = [call.json for call in remote.calls_to("/webhooks")[refused_webhooks:]]
            ended = {each["run_id"] for each in events if each["type"] == "run.completed"}
            return ended >= {"closed", "prompt", "call", "held", "rounds", "undone"}

        await eventually(has_announced_each_end)
        await ends(await flowdrop.rerun("broken", from_failure=True, latest=True))

    first, again = (call.headers["idempotency-key"] for call in remote.calls_to("/ship"))
    assert first == again and len(remote.calls_to("/pay")) == 1
    assert (await flowdrop.run("rounds").launch()).state
    assert len({call.headers["idempotency-key"] for call in remote.calls_to("/held")}) == 1
    assert [call.body for call in remote.calls_to("/rounds")] == [
        b"%d" % item for item in range(1, 21) if item != 19
    ]


async def test_a_released_worker_leaves_a_new_run_to_a_newer_one(site, remote):
    flowdrop = await site.client()
    async with site.worker(site.released):
        run = await flowdrop.start(load_workflow(WORKFLOWS / "held.yml"), {"url": remote.url})
        await eventually(lambda: failed_tasks(flowdrop, run.id))
        assert remote.calls_to("/") == []

        async with site.worker(site.today):
            assert (await ends(run)).outputs == {"status": 200}
    assert len(remote.calls_to("/")) == 1


async def test_an_interrupt_that_a_released_worker_woke_is_ended_by_a_newer_one(site, monkeypatch):
    flowdrop = await site.client()
    monkeypatch.setattr(sleeping_interrupts, "SLEEP_SECONDS", 0.01)
    argument = InterruptInput(
        Interrupt(CallWait(id="slow", expires_in=3000), "1", "call", time.time()),
        RunInfo("run", "call", "", 1_000_000, ""),
    )
    interrupt = flowdrop.client.get_workflow_handle(f"{INTERRUPT_PREFIX}slow")

    async def has_woken():
        events = (await interrupt.fetch_history()).events
        return any(each.HasField("timer_started_event_attributes") for each in events)

    async with site.worker(site.released):
        sleeping = sleeping_interrupts.SleepingInterrupts(flowdrop.client)
        await sleeping.start(InterruptStart(argument), QUEUE)
        await eventually(has_woken)
    async with Worker(flowdrop.client, task_queue=QUEUE):
        await interrupt.signal("cancel")
        await asyncio.wait_for(interrupt.result(), PATIENCE)


async def test_a_job_that_a_released_worker_cannot_read_runs_once_on_a_newer_one(site):
    """Even one that must not run twice, whose worker's failure is otherwise final."""
    ran = []

    @node(at_most_once=True, task_queue=site.settings["task_queue"])
    async def pay(context: Context) -> None:
        ran.append(context.attempt)

    options = {"client_options": {"namespace": site.namespace}, "nodes": [pay]}
    async with harness(site.address, **options) as test:
        async with site.worker(site.released):
            run = await test.start(parse_workflow({"id": "paying", "nodes": {"it": "pay"}}))
            handle = test.flowdrop.client.get_workflow_handle(run.id)

            async def was_turned_down():
                events = (await handle.fetch_history()).events
                return any(
                    e.event_type == EventType.EVENT_TYPE_ACTIVITY_TASK_FAILED for e in events
                )

            await eventually(was_turned_down)
        async with harness(site.address, task_queue=site.settings["task_queue"], **options):
            await ends(run)
    assert ran == [1]


async def test_the_released_api_starts_reads_and_answers_runs_of_newer_workers(site, remote):
    flowdrop = await site.client()
    async with site.released_api() as http, site.worker(site.released), site.worker(site.today):
        await launch(http, "family", "by-old")
        await launch(http, "event", "waiter", key="key")
        await flowdrop.start(load_workflow(WORKFLOWS / "family.yml"), id="by-new")
        await prompts(flowdrop, 6)

        for prompt in (await http.get("/interrupts")).json()["data"]:
            assert (await http.post(f"/interrupts/{prompt['id']}", json={"value": True})).is_success
        assert (await http.post("/events/key", json=["delivered"])).is_success

        family = {"all": [{"replies": ["first"]}, {"replies": ["second"]}]}
        for id, outputs in {
            "by-old": family,
            "by-new": family,
            "waiter": {"got": ["delivered"]},
        }.items():
            assert (await ends(flowdrop.run(id))).outputs == outputs

            async def read(id=id):
                return (await http.get(f"/pipeline/{id}/result")).json().get("data")

            assert (await eventually(read))["outputs"] == outputs

"""The commands that look at runs and act on them."""

import asyncio
import re
from datetime import datetime, timedelta

import pytest

from flowdrop_temporal.testing import harness
from tests.support.flows import flow
from tests.support.runs import ends, eventually, reaches

ASKING = "{outputs: {sure: ask.confirmed}, nodes: {ask: {type: confirmation, expires_in: 3600}}}"
HOLDING = "{nodes: {first: step, flaky: {type: step, onFailure: hold}}, edges: [first -> flaky]}"


async def until_listed(flowdrop, workflow_id, status, count):
    async def is_so():
        found = flowdrop.runs(workflow_id=workflow_id, status=status)
        return len([each async for each in found]) == count

    await eventually(is_so)


def outcomes(done):
    return {each["id"]: each["outcome"] for each in done.json}


async def test_pause_resume_and_cancel_act_on_one_run(cli, test):
    run = await test.start(flow(ASKING))
    await test.waiting(run, "ask")

    assert "pauses when" in (await cli("pause", run.id, "--reason", "stock check")).out
    assert (await reaches(run, "run.paused")).data["reason"] == "stock check"
    twice = await cli("pause", run.id, "--json", status=2)
    assert twice.json["error_code"] == "INWARD_SIGNAL_ALREADY_PENDING"
    assert (await cli("resume", run.id, "--json")).json["confirmed"] is True
    await cli("cancel", run.id, "--reason", "duplicate")

    assert (await ends(run, "cancelled")).metadata["reason"] == "duplicate"
    assert "has ended" in await cli.refuses("cancel", run.id)


async def test_a_selection_is_listed_tried_dry_and_then_signalled(cli, test, steps, queue):
    steps.failures["flaky"] = 2
    held = [await test.start(flow(HOLDING, queue)) for _ in range(2)]
    asking, other = await test.start(flow(ASKING, queue)), await test.start(flow(ASKING))
    await until_listed(test.flowdrop, queue, "paused", 3)
    ours = ("--workflow", queue, "--status", "paused")

    listed, newest, dry = await asyncio.gather(
        cli("runs", *ours),
        cli("runs", *ours, "--limit", 1, "--json"),
        cli("cancel", *ours, "--dry-run", "--json"),
    )
    assert [line.split()[:4] for line in listed.out.splitlines()[1:]] == [
        [asking.id, queue, "paused", "interrupt"],
        *([run.id, queue, "paused", "hold"] for run in reversed(held)),
    ]
    assert [each["id"] for each in newest.json] == [asking.id] and "--limit" in newest.err
    assert outcomes(dry) == {run.id: "selected" for run in (*held, asking)}

    assert outcomes(await cli("retry", *ours, "--json", status=2)) == {
        **{run.id: "accepted" for run in held},
        asking.id: "refused (NO_HELD_JOB)",
    }
    await asyncio.gather(*map(ends, held))
    assert sorted(steps.ran) == ["first"] * 2 + ["flaky"] * 4

    await until_listed(test.flowdrop, queue, "completed", 2)
    assert (await cli("cancel", "--workflow", queue)).err == "1 accepted.\n"
    await ends(asking, "cancelled")
    assert not (await other.summary()).is_over


async def test_status_shows_each_node_and_a_command_that_can_be_pasted(cli, test, steps):
    steps.failures["flaky"] = 1
    run = await test.flowdrop.start(flow(HOLDING), id="held; echo $HOME")
    await reaches(run, "run.interrupted")

    text, data = await asyncio.gather(cli("status", run.id), cli("status", run.id, "--json"))

    assert (
        "flaky is held. Run it again with: flowdrop-temporal retry 'held; echo $HOME'" in text.out
    )
    assert re.search(r"\nfirst +completed\nflaky +held +the vendor is down\n", text.out)
    assert (data.json["status"], data.json["paused_by"]) == ("paused", "hold")
    assert list(data.json["result"]["results"]) == ["first"]


async def test_a_prompt_is_listed_refuses_a_wrong_answer_and_takes_one(cli, test):
    run = await test.start(flow(ASKING))
    id = (await test.waiting(run, "ask"))["id"]
    await eventually(lambda: has_prompt(cli, id))

    assert "The answer" in await cli.refuses("answer", id, "-1")
    assert (await cli("answer", id, "No", "--json")).json == {"id": id, "confirmed": True}

    assert (await ends(run)).outputs == {"sure": False}
    assert "already resolved" in await cli.refuses("answer", id, "yes")
    assert not await has_prompt(cli, id)


async def has_prompt(cli, id):
    return id in [each["id"] for each in (await cli("inbox", "--json")).json]


async def test_a_deadline_moves_on_and_never_back(cli, test):
    prompt = await test.waiting(await test.start(flow(ASKING)), "ask")
    id, later = prompt["id"], datetime.fromisoformat(prompt["expiresAt"]) + timedelta(minutes=90)

    await cli("extend", id, "90m")

    moved = datetime.fromisoformat((await test.flowdrop.interrupt(id))["expiresAt"])
    assert abs(moved - later) < timedelta(seconds=1)
    back, far, vague = await asyncio.gather(
        *(cli.refuses("extend", id, until) for until in ("2001-01-01", "999999d", "soon"))
    )
    assert "must be after" in back and "10 years" in far and "such as 12h" in vague
    day = later + timedelta(days=9)
    for unclear in (f"{day:%Y-%m-%d}-05:00", "+2 days"):
        assert "such as 12h" in await cli.refuses("extend", id, unclear)
    moved = (await cli("extend", id, f"{day:%Y%m%d}", "--json")).json["expiresAt"]
    assert moved == f"{day:%Y-%m-%d}T00:00:00+00:00"


async def test_an_event_is_kept_for_the_job_that_comes_to_wait_for_it(cli, test, queue):
    assert (await cli("deliver", queue, '{"paid": -1}', "--json")).json == {"key": queue}
    waiting = f"{{outputs: {{v: it.value}}, nodes: {{it: {{type: wait_for_event, key: {queue}}}}}}}"
    assert (await ends(await test.start(flow(waiting)))).outputs == {"v": {"paid": -1}}


async def test_with_no_worker_a_signal_is_stored_and_the_way_to_get_one_is_told(cli, flowdrop):
    run = await flowdrop.start(flow(ASKING))
    done = await cli("cancel", run.id)
    advice = f"FLOWDROP_TASK_QUEUE={flowdrop.task_queue} flowdrop-temporal worker"
    assert done.out.startswith("The cancel is stored") and advice in done.out


async def test_status_names_the_child_that_a_run_waits_for(cli, server, queue):
    parents = ["{type: 'workflow:kid'}", "{type: temporal_workflow, name: Kid, task_queue: none}"]
    options = {"workflows": [flow(ASKING, "kid")], "allowed_workflows": ["Kid"]}
    async with harness(server.address, task_queue=queue, **options) as test:
        ours, theirs = [await test.start(flow(f"nodes: {{it: {each}}}")) for each in parents]
        child = (await test.waiting(ours, "it"))["targetPipelineId"]
        foreign = (await test.waiting(theirs, "it"))["context"]["id"]
        await asyncio.gather(*(reaches(run, "run.interrupted") for run in (ours, theirs)))
        assert f"it waits on the run {child}" in (await cli("status", ours.id)).out

        await theirs.cancel()
        shown = (await cli("status", theirs.id)).out
        assert f"the Temporal workflow {foreign}" in shown and "A cancel is pending" in shown
        await test.flowdrop.client.get_workflow_handle(foreign).terminate()
        await ends(theirs, "cancelled")
        await ours.cancel()


async def test_a_cron_that_never_fires_is_warned_of(cli, write, queue):
    file = write("nodes: {it: text_input}")
    made = await cli("schedule", "create", file, "--id", queue, "--cron", "0 6 30 2 *")
    assert "never" in made.out and "no date matches" in made.err
    await cli("schedule", "delete", queue)


async def test_a_schedule_is_created_paused_triggered_and_deleted(cli, write, test, queue):
    file = write("{inputs: {t: it.data}, outputs: {t: it.text}, nodes: {it: text_input}}")
    create = ("schedule", "create", file, "-i", "t=hi", "--id", queue, "--cron")

    made = await cli(*create, "0 6 29 2 *", "--time-zone", "Asia/Tokyo", "--json")
    assert "-02-28T21:00:00" in made.json["next_run"]
    assert (await cli("schedule", "pause", queue, "--json")).json == {"id": queue}
    await cli("schedule", "trigger", queue)

    async def started():
        return (await test.flowdrop.schedules.get(queue)).recent_runs

    async def is_listed_as_paused():
        return re.search(
            rf"\n{queue}  .*Asia/Tokyo.*  paused +1 ", (await cli("schedule", "list")).out
        )

    [id] = await eventually(started)
    assert (await ends(test.flowdrop.run(id))).outputs == {"t": "hi"}
    await eventually(is_listed_as_paused)
    await cli("schedule", "resume", queue)
    assert not (await test.flowdrop.schedules.get(queue)).paused
    await cli("schedule", "delete", queue)
    assert "no schedule" in await cli.refuses("schedule", "delete", queue)
    assert "'often' cannot be scheduled" in await cli.refuses(*create, "often")


async def test_a_schedule_shows_its_next_three_times_also_when_it_is_replaced(cli, write, queue):
    create = ("schedule", "create", write("nodes: {it: text_input}"), "--id", queue, "--cron")
    assert len((await cli(*create, "@daily", "--json")).json["next_runs"]) == 3
    made = await cli(*create, "CRON_TZ=Europe/Berlin 30 2 * MAR SUNL")
    await cli("schedule", "delete", queue)
    assert re.search(r"Next runs:\n(  Sun \d{4}-03-\d\d 03:00:00\+02:00\n){3}$", made.out)


@pytest.mark.parametrize("line", ["status {}", "rerun {}", "answer {} yes", "schedule pause {}"])
async def test_what_does_not_exist_is_named(cli, line):
    assert re.match(r"error: There is no \w+ 'it'", await cli.refuses(*line.format("it").split()))


async def test_status_names_related_runs_and_who_paused(cli, test, steps, queue):
    steps.failures["flaky"] = 1
    test.flowdrop.workflows["undo"] = flow("nodes: {undo: step}", "undo")
    run = await test.start(
        flow("{on_cancel: undo, nodes: {flaky: {type: step, onFailure: hold}}}", queue)
    )
    await reaches(run, "run.interrupted")
    await run.pause(by="ada")

    async def held():
        return [
            row["id"] for row in (await cli("runs", "--held", "--workflow", queue, "--json")).json
        ]

    assert await eventually(held) == [run.id]
    assert "after it is resumed" in (await cli("retry", run.id)).out
    assert "Asked for by ada." in (await cli("status", run.id)).out
    await run.cancel()
    undo = (await ends(run, "cancelled")).metadata["compensation_run_id"]
    await cli("rerun", run.id, "--id", f"{queue}-again")
    told, as_json = await asyncio.gather(cli("status", run.id), cli("status", undo, "--json"))
    assert f"Compensated by: {undo}\nRerun as: {queue}-again\n" in told.out
    assert as_json.json["compensates"] == run.id

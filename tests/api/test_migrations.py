"""Moving open runs to today's file, and cancelling a timer."""

import pytest

from flowdrop_temporal.client import migrations
from tests.support.runs import PATIENCE, ends, eventually, reaches, types

MIGRATE = "POST /pipelines/{}/migrate".format


@pytest.fixture(autouse=True)
def _a_slow_move_is_waited_for(monkeypatch):
    monkeypatch.setattr(migrations, "PATIENCE", PATIENCE)


def save(api, text, id="flow"):
    (api.folder / f"{id}.yml").write_text(text)


async def test_waits_and_results_stay_and_only_another_question_is_asked_afresh(api, remote):
    def order(first, required, more=""):
        return f"""
            outputs: {{sent: ship.result}}
            nodes:
              {first}: step
              call: {{type: call_and_wait, url: '{remote.url}'}}
              child: "workflow:child"
              ok: {{type: approval, required: {required}}}
              ship: {{type: step, value: {required}}}
              {more}
            edges: [{first} -> call, {first} -> ok, ok.approved -> ship]
        """

    save(api, "nodes: {ask: confirmation}", "child")
    run, test = await api.launch(order("charge", 2)), api.test
    call, child = await test.waiting(run, "call"), await test.waiting(run, "child")
    old = await test.waiting(run, "ok")
    await test.answer(run, "ok", True, by="ann")
    before = (await run.summary()).version
    assert (await api(MIGRATE(run.id)))["status"] == "unchanged"

    save(api, "nodes: {other: step}")
    assert await api.refusal(MIGRATE(run.id)) == (409, "CANNOT_MIGRATE")
    save(api, order("debit", 1, "audit: step"))
    assert await api.refusal(MIGRATE(run.id), {"dryrun": True}) == (400, "MALFORMED")
    assert "would repeat" in (await api.send(MIGRATE(run.id))).json()["error"]
    save(api, order("debit", 1, "audit: {type: step, value: new}"))
    assert (await api(MIGRATE(run.id), {"dry_run": True}))["status"] == "possible"
    assert await types(run, "run.migrat") == []
    moved = await api(MIGRATE(run.id), {"reason": "typo"})
    assert (moved["status"], moved["from_version"]) == ("migrated", before)
    assert (moved["asked_afresh"], moved["passed_over"]) == (["ok"], ["debit"])
    assert (await reaches(run, "run.migrated")).data["by"] == "the admin"
    assert (await run.summary()).version == moved["version"]
    listing = f"GET /executions?version={moved['version']}"
    assert [row["id"] for row in await eventually(lambda: api(listing))] == [run.id]

    vote = f"POST /interrupts/{old['id']}", {"value": True}
    assert await api.refusal(*vote, role="approver") == (409, "INTERRUPT_NOT_PENDING")
    await test.answer(run, "ok", True, by="bob")
    await api(f"POST /interrupts/{call['id']}/callback", {"value": 1}, role="callback")
    await test.answer(test.flowdrop.run(child["targetPipelineId"]), "ask", True)
    result = await ends(run)
    assert [each["by"] for each in result.results["ok"]["decisions"]] == ["bob"]
    assert (result.outputs, len(remote.calls_to("/"))) == ({"sent": 1}, 1)

    jobs = {job["node_id"]: job["status"] for job in await api(f"GET /pipeline/{run.id}/jobs")}
    assert (jobs["charge"], jobs["debit"], jobs["audit"]) == ("completed", "skipped", "completed")
    graph = await api(f"GET /pipeline/{run.id}/graph")
    assert graph["version"] == graph["latest_version"] == moved["version"]
    assert await api.refusal(MIGRATE(run.id)) == (409, "PIPELINE_TERMINAL")


@pytest.mark.rule("INT-5")
async def test_a_job_in_flight_finishes_and_the_new_file_compensates(api, steps, monkeypatch):
    monkeypatch.setattr(migrations, "PATIENCE", 0.2)
    steps.hold("slow")
    run = await api.launch("{nodes: {slow: step, old: step}, edges: [slow -> old]}")
    await steps.begun("slow")
    steps.failures["broken"] = 1
    save(api, "nodes: {undone: step}", "undo")
    save(api, "{on_failure: undo, nodes: {slow: step, broken: step}, edges: [slow -> broken]}")
    for _ in range(2):
        reply = await api.send(MIGRATE(run.id))
        assert (reply.status_code, reply.json()["data"]["status"]) == (202, "pending")
    steps.release("slow")

    result = await ends(run, "failed")
    await ends(api.test.flowdrop.run(result.metadata["compensation_run_id"]))
    assert (steps.ran.count("slow"), "old" in steps.ran) == (1, False)
    assert await types(run, "run.migrat") == ["run.migrated"]


@pytest.mark.rule("INT-8")
async def test_inputs_that_do_not_fit_the_new_file_are_an_obstacle(api):
    text = "{inputs: {%s: {to: ask.message, required: true}}, nodes: {ask: confirmation}}"
    run = await api.launch(text % "question", inputs={"question": "Go?"})
    save(api, text % "text")
    assert "text is required" in (await api.send(MIGRATE(run.id))).json()["error"]


async def test_a_timer_beside_a_prompt_is_cancelled_like_any_interrupt(api):
    run = await api.launch("nodes: {ask: confirmation, nap: {type: delay, value: 9, unit: days}}")
    prompt, timer = await api.test.waiting(run, "ask"), await api.test.waiting(run, "nap")
    assert await api(f"GET /interrupts/{timer['id']}") == timer
    assert (await api.refusal(f"GET /interrupts/{timer['id']}", role="approver"))[0] == 403
    assert (await api.refusal(f"POST /interrupts/{timer['id']}0/cancel"))[0] == 404

    await api(request := f"POST /interrupts/{timer['id']}/cancel")
    await ends(run, "cancelled")
    assert (await api(f"GET /interrupts/{prompt['id']}"))["status"] == "cancelled"
    assert await api.refusal(request) == (409, "INTERRUPT_NOT_PENDING")

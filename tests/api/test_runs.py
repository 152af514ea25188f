"""Launching runs, and reading them and their jobs."""

import uuid
from datetime import timedelta
from urllib.parse import quote

import pytest

from flowdrop_temporal import FlowDrop
from flowdrop_temporal.api.routes import jobs, run_lists
from flowdrop_temporal.client import rpc
from flowdrop_temporal.testing import harness
from tests.api.drafts import draft
from tests.support.flows import flow
from tests.support.runs import ends, eventually, reaches

rule = pytest.mark.rule
ECHO = "{inputs: {n: a.value}, outputs: {n: a.result}, nodes: {a: step}}"
LOOP = """
    nodes:
      each: {type: foreach, items: [1, 2, 3]}
      body: step
      memo: note
    edges: [each.current_item -> body.value, body.result -> each.loop_back]
"""
STATUSES = {"idle", "pending", "running", "completed", "failed", "skipped", "cancelled"}
STATUSES.add("interrupted")
READS = ("", "/status", "/result", "/graph", "/jobs", "/jobs/1", "/events", "/logs")


@rule("ORC-12")
async def test_the_same_id_again_starts_nothing(api):
    id = f"order {uuid.uuid4()}?#%"
    first = await api.launch(ECHO, inputs={"n": 1})
    for _ in range(2):
        launched = await api("POST /workflows/flow/execute", {"id": id, "inputs": {"n": 2}}, 202)
        assert (launched["execution_id"], launched["status"]) == (id, "queued")
    other = await api.send("POST /workflows/flow/execute", {"id": id, "inputs": {"n": 3}})
    assert (other.status_code, other.json()["error_code"]) == (409, "ID_TAKEN")
    assert (await ends(first)).outputs == {"n": 1}
    await ends(api.test.flowdrop.run(id))
    assert (await api(f"GET /pipeline/{quote(id)}/result"))["outputs"] == {"n": 2}


@pytest.mark.parametrize(
    ("body", "code", "named"),
    [
        ({"inputs": {"typo": 1}}, "INVALID_INPUT", "typo"),
        ({"input": {"n": 1}}, "MALFORMED", "`input`"),
        ({"inputs": [1]}, "MALFORMED", "`inputs"),
        ({"id": "a/b"}, "INVALID_INPUT", "run's id"),
    ],
)
async def test_a_wrong_launch_names_its_fault_and_starts_nothing(api, body, code, named):
    (api.folder / "flow.yml").write_text(ECHO)
    id = str(uuid.uuid4())
    reply = await api.send("POST /workflows/flow/execute", {"id": id, **body})
    assert (reply.status_code, reply.json()["error_code"]) == (400, code)
    assert named in reply.json()["error"]
    assert await api.refusal(f"GET /pipeline/{id}/status") == (404, "NOT_FOUND")


@rule("MAN-19")
async def test_a_caller_can_wait_for_a_synchronous_workflow_alone(api):
    for strategy in ("synchronous", "asynchronous"):
        settings = {"orchestrator_settings": {"type": f"flowdrop_runtime:{strategy}"}}
        await api("POST /workflows", draft(strategy, metadata=settings), 201)
    result = await api("POST /workflows/synchronous/execute", {"wait": True, "options": {}})
    assert (result["status"], result["results"].keys()) == ("completed", {"a", "b"})
    refusal = await api.refusal("POST /workflows/asynchronous/execute", {"wait": True})
    assert refusal == (400, "WAIT_ON_ASYNCHRONOUS")


@rule("PIPE-1", "PIPE-9", "STORE-11")
async def test_both_documents_follow_the_run(api, steps):
    async def documents():
        return [await api(f"GET /pipeline/{run.id}{path}") for path in ("", "/status")]

    steps.hold("slow")
    run = await api.launch("""
        name: Slow
        nodes: {slow: step, ask: confirmation}
        edges: [slow -> ask]
    """)
    await steps.begun("slow")
    full, light = await documents()
    lifecycle = {"id", "status", "createdAt", "lastExecuted", "version", "labels"}
    assert light.keys() == lifecycle | {"pendingInterrupt", "pausedReason"}
    assert full.keys() - lifecycle == {
        *("name", "description", "executionCount", "timestamp"),
        *("node_statuses", "jobs", "job_status_summary", "execution_data"),
    }
    assert (full["name"], full["status"], light["status"]) == ("Slow", "running", "running")
    assert (full["lastExecuted"], light["lastExecuted"]) == (None, None)
    assert full["node_statuses"]["slow"]["status"] == "running"

    steps.release("slow")
    assert (await api.resting(run))["nodeId"] == "ask"
    assert [each["status"] for each in await documents()] == ["paused"] * 2

    await api.test.answer(run, "ask", True)  # past the API
    await ends(run)
    for each in await documents():
        assert (each["status"], each["createdAt"]) == ("completed", light["createdAt"])
        assert each["lastExecuted"] > each["createdAt"]


@rule("PIPE-1", "PIPE-6")
async def test_no_run_and_a_teams_own_workflow_are_not_found(api):
    theirs = await api.test.flowdrop.client.start_workflow(
        "Theirs", id=str(uuid.uuid4()), task_queue="theirs"
    )
    for id in ("nope", theirs.id, "%00", "x" * 2000):
        for path in READS:
            assert await api.refusal(f"GET /pipeline/{id}{path}") == (404, "NOT_FOUND")
        assert await api.refusal(f"POST /pipelines/{id}/cancel") == (404, "NOT_FOUND")
    (api.folder / "flow.yml").write_text(ECHO)
    assert await api.refusal("POST /workflows/flow/execute", {"id": theirs.id}) == (409, "ID_TAKEN")
    await theirs.terminate()


@rule("PIPE-2", "PIPE-4", "PIPE-5", "PIPE-7", "PIPE-8", "STORE-13")
async def test_the_rounds_of_a_loop_are_jobs_of_one_node_on_every_surface(api):
    await ends(run := await api.launch(LOOP))
    full = await api(f"GET /pipeline/{run.id}")
    listed = (await api.send(f"GET /pipeline/{run.id}/jobs")).json()

    assert sorted(listed["data"], key=lambda job: int(job["id"])) == full["jobs"]
    counts = dict.fromkeys(STATUSES, 0) | dict.fromkeys(("total", "completed"), len(full["jobs"]))
    assert full["job_status_summary"] == listed["status_summary"] == counts
    assert full["execution_data"]["context"] == {}

    rounds = [job for job in full["jobs"] if job["node_id"] == "body"]
    assert [job["output_data"] for job in rounds] == [{"result": n} for n in (1, 2, 3)]
    last = await api(f"GET /pipeline/{run.id}/jobs/{rounds[-1]['id']}")
    assert (last, len(last), last["pipeline_id"]) == (rounds[-1], 17, run.id)
    assert last["metadata"]["node_type_id"] == "step"
    assert full["node_statuses"].keys() == {"each", "body"}
    assert full["node_statuses"]["body"] == {
        "status": "completed",
        "executions": 3,
        "status_counts": {"completed": 3},
        "last_executed": last["started"],
        "execution_time": round(last["execution_time_us"] / 1000),
        "execution_time_us": last["execution_time_us"],
        "error": None,
    }

    page = (await api.send(f"GET /pipeline/{run.id}/jobs?node_id=body&limit=1&offset=1")).json()
    assert (page["data"], page["status_summary"]) == ([rounds[1]], counts)
    assert page["pagination"] == {"total": 3, "limit": 1, "offset": 1, "has_more": True}
    assert await api(f"GET /pipeline/{run.id}/jobs?status=failed") == []
    assert await api.refusal(f"GET /pipeline/{run.id}/jobs/99") == (404, "NOT_FOUND")


async def test_the_document_of_a_long_run_has_its_newest_jobs_and_says_so(api, monkeypatch):
    await ends(run := await api.launch(LOOP))
    whole = (await api.send(f"GET /pipeline/{run.id}")).json()
    monkeypatch.setattr(jobs, "MAX_JOBS", 2)
    cut = (await api.send(f"GET /pipeline/{run.id}")).json()
    assert ("truncated" in whole, cut["truncated"]) == (False, True)
    assert cut["data"] == whole["data"] | {"jobs": whole["data"]["jobs"][-2:]}


@rule("PIPE-4")
async def test_a_failure_shows_in_the_document_and_in_the_log(api, steps):
    steps.failures["down"] = 1
    run = await api.launch(
        "{nodes: {up: step, down: step, b: step}, edges: [up -> down, down -> b]}"
    )
    await ends(run, "failed")
    nodes = (await api(f"GET /executions/{run.id}"))["node_statuses"]
    assert (nodes["down"]["status"], nodes["down"]["error"]) == ("failed", "the vendor is down")
    assert (nodes["b"]["executions"], nodes["b"]["last_executed"]) == (0, None)

    errors = await api(f"GET /pipeline/{run.id}/logs?level=error")
    assert [line["message"] for line in errors] == [
        "Job of down failed: the vendor is down",
        "Run failed",
    ]
    lines = await api(f"GET /executions/{run.id}/logs?node_id=up")
    assert [line["message"] for line in lines] == ["Job of up started", "Job of up completed"]
    assert await api(f"GET /pipeline/{run.id}/logs?node_id=up&offset=1") == lines[1:]


@rule("API-5", "API-6")
async def test_runs_are_listed_by_workflow_and_status_in_pages(api):
    id = uuid.uuid4().hex
    over = [await api.launch(ECHO, id) for _ in range(3)]
    await api.resting(waiting := await api.launch("nodes: {ask: confirmation}", id))

    async def listed(path):
        reply = (await api.send(f"GET {path}")).json()
        return [row["id"] for row in reply["data"]], reply["pagination"]["total"]

    async def is_visible():
        paused = await listed(f"/executions?workflow_id={id}&status=paused")
        completed = await listed(f"/workflow/{id}/pipelines?status=completed")
        return (paused, completed[1]) == (([waiting.id], 1), 3)

    await eventually(is_visible)
    pages = [await listed(f"/workflow/{id}/pipelines?limit=3&offset={n}") for n in (0, 3)]
    assert [(len(ids), total) for ids, total in pages] == [(3, 4), (1, 4)]
    assert set(pages[0][0] + pages[1][0]) == {run.id for run in (*over, waiting)}
    ids, total = await listed("/executions?limit=2")
    assert (len(ids), total >= 4) == (2, True)
    assert await listed("/workflow/unknown/pipelines") == ([], 0)
    assert await api.refusal("GET /executions?status=asleep") == (400, "MALFORMED")


@rule("INT-11")
async def test_a_rerun_has_the_workflow_and_the_inputs_of_its_run(api):
    await ends(run := await api.launch(ECHO, inputs={"n": 7}))
    await api("DELETE /workflows/flow")
    for request in (f"POST /pipelines/{run.id}/rerun", f"POST /pipeline/{run.id}/execute"):
        again = (await api(request, None, 202))["execution_id"]
        assert (await ends(api.test.flowdrop.run(again))).outputs == {"n": 7}
        assert (await api(f"GET /pipeline/{again}/graph"))["rerun_of"] == run.id
        assert await api.refusal(request, {"inputs": {"n": 8}}) == (400, "INVALID_INPUT")


async def test_a_run_is_carried_on_with_todays_file_and_only_once(api):
    text = "{nodes: {a: step, b: {type: json_to_data, json: '%s'}}, edges: [a -> b]}"
    await ends(run := await api.launch(text % "{"), "failed")
    (api.folder / "flow.yml").write_text(text % "[]")
    request, body = f"POST /pipelines/{run.id}/rerun", {"from_failure": True, "latest": True}
    assert await api.refusal(request, {"from_node": "c"}) == (400, "INVALID_INPUT")
    again = (await api(request, body, 202))["execution_id"]
    await ends(api.test.flowdrop.run(again))
    jobs = await api(f"GET /pipeline/{again}/jobs")
    assert [job["metadata"].get("kept") for job in jobs] == [True, None]
    assert await api.refusal(request, body) == (409, "CARRIED_ON")


async def test_with_no_worker_what_is_stored_is_served_and_the_rest_says_why_not(
    api, temporal_server, monkeypatch
):
    async with harness(temporal_server.address) as gone:
        await ends(over := await gone.start(flow("nodes: {a: text_input}")))
        waiting = await gone.start(flow("nodes: {ask: confirmation}"))
        await reaches(waiting, "run.interrupted")
    monkeypatch.setattr(rpc, "WORKER_PATIENCE", timedelta(seconds=0.5))

    for path in READS:
        await api(f"GET /pipeline/{over.id}{path}")
    assert await api.refusal(f"GET /pipeline/{waiting.id}") == (503, "NO_WORKER")
    prompt = await api.resting(waiting)
    stored = await api(f"POST /interrupts/{prompt['id']}", {"value": True}, 202)
    assert (stored["status"], stored["resolvedBy"]) == ("pending", None)
    assert (await api(f"POST /pipeline/{waiting.id}/stop", None, 202))["confirmed"] is False

    idle = FlowDrop(api.test.flowdrop.client, task_queue=gone.flowdrop.task_queue)
    queued = await idle.start(flow("nodes: {a: step}"))
    assert (await api(f"GET /pipeline/{queued.id}"))["status"] == "pending"
    assert (await api(f"GET /pipeline/{queued.id}/result"))["status"] == "queued"


async def test_runs_are_found_by_label_version_time_and_search(api, monkeypatch):
    id, text = (
        uuid.uuid4().hex,
        "labels: {order: order}\ninputs: {order: a.data}\nnodes: {a: text_input}",
    )
    odd = "A:b=\"c'\\ 100%"
    first = await api.launch(text, id, inputs={"order": odd}, labels={"shop": "Köln"})
    second = await api.launch(f"{text}\nname: Fixed", id, inputs={"order": odd + "0"}, labels=[])

    async def listed(**params):
        reply = await api.send("GET /executions", params={"workflow_id": id, **params})
        return [row["id"] for row in reply.json()["data"]], reply.json().get("truncated", False)

    async def rows():
        found = await api(f"GET /executions?workflow_id={id}&status=completed")
        return len(found) == 2 and {row["id"]: row for row in found}

    one, two = map((await eventually(rows)).get, (first.id, second.id))
    status = await api(f"GET /pipeline/{first.id}/status")
    assert one["labels"] == status["labels"] == {"order": odd, "shop": "Köln"}
    assert two["version"] != one["version"] == status["version"]
    for filters, runs in [
        ({"label": [f"order:{odd}", "shop:Köln"]}, [first]),
        ({"label": [f"order:{odd}0", "shop:Köln"]}, []),
        ({"label": f"order:{odd.lower()}"}, []),
        ({"version": two["version"]}, [second]),
        ({"search": "P:KÖL"}, [first]),
        ({"search": second.id[-9:]}, [second]),
        ({"started_after": two["created"].replace("+", " ")}, [second]),
        ({"started_after": "0001-01-02", "started_before": two["created"]}, [first]),
        ({"started_after": "9999-01-01"}, []),
    ]:
        assert await listed(**filters) == ([run.id for run in runs], False), filters
    monkeypatch.setattr(run_lists, "MAX_SEARCHED", 1)
    assert await listed(search="nothing") == ([], True)

    for query in ("lable=a:b", "label=order", "started_after=soon", "version=a&version=b"):
        assert await api.refusal(f"GET /executions?{query}") == (400, "MALFORMED")
    too_long = {"labels": {"a": "x" * 101}}
    assert await api.refusal(f"POST /workflows/{id}/execute", too_long) == (400, "INVALID_INPUT")

"""Erasing a run, and a workflow's statistics."""

from tests.support.runs import ends, eventually

STEPS = """
    nodes: {flaky: {type: step, maxRetries: 1}, then: step}
    edges: [flaky -> then]
"""


async def test_a_run_is_erased_only_by_a_request_that_means_it(api):
    run = await api.launch("nodes: {it: step}")
    await ends(run)
    erase = f"DELETE /pipeline/{run.id}"
    assert (await api.refusal(f"{erase}?dryrun=true"))[0] == 400
    assert (await api.refusal(erase, {"dry_run": True}))[0] == 400
    plan = await api(f"{erase}?dry_run=true")
    assert plan["workflows"] == [{"id": run.id, "type": "FlowDropRun", "executions": 1}]
    await api(f"GET /pipeline/{run.id}/jobs")

    assert (await api(erase, role="only-admin"))["workflows"] == plan["workflows"]
    for request in (erase, f"GET /pipeline/{run.id}/jobs", f"GET /pipeline/{run.id}/result"):
        assert (await api.refusal(request))[0] == 404
    assert await api.refusal("POST /system/gc") == (409, "NO_BLOB_STORE")


async def test_the_statistics_are_of_the_latest_runs_that_ended_and_were_not_erased(api, steps):
    steps.failures["flaky"] = 3
    failed = await api.launch(STEPS, "measured")
    await ends(failed, "failed")
    await ends(await api.launch(STEPS, "measured"))

    async def of_both():
        return (found := await api("GET /workflows/measured/stats"))["runs"] == 2 and found

    def counts(found):
        return {id: (k["jobs"], k["failures"], k["retries"]) for id, k in found["nodes"].items()}

    found = await eventually(of_both)
    assert counts(found) == {"flaky": (2, 1, 2), "then": (1, 0, 0)}
    assert 0 < found["nodes"]["flaky"]["median_seconds"] <= found["nodes"]["flaky"]["p95_seconds"]
    latest = {"flaky": (1, 0, 1), "then": (1, 0, 0)}
    assert counts(await api("GET /workflows/measured/stats?runs=1")) == latest
    await api(f"DELETE /pipeline/{failed.id}")
    assert counts(await api("GET /workflows/measured/stats")) == latest
    assert (await api.refusal("GET /workflows/unheard-of/stats"))[0] == 404

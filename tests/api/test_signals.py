"""Cancel, pause, resume and retry over HTTP."""

import pytest

from tests.support.runs import ends, reaches

rule = pytest.mark.rule
ASK = "nodes: {ask: confirmation}"


@rule("INT-16", "API-8")
@pytest.mark.parametrize("prefix", ["/api/flowdrop", "/flowdrop/api"])
async def test_each_signal_has_its_status_and_each_refusal_its_code(api, prefix):
    await api.resting(run := await api.launch(ASK))
    cancel, pause, resume = (
        f"POST {prefix}/pipelines/{run.id}/{name}" for name in ("cancel", "pause", "resume")
    )
    assert await api.refusal(resume) == (409, "NO_ACTIVE_PAUSE")
    receipt = await api(pause, {"reason": "stock check"}, 202)
    paused = await reaches(run, "run.paused", reason="stock check")
    assert receipt == {"signal_id": paused.data["signal_id"], "confirmed": True}
    for request in (pause, cancel):
        assert await api.refusal(request, {}) == (409, "INWARD_SIGNAL_ALREADY_PENDING")
    await api(resume, {}, 200)

    await api(pause, None, 202)
    assert await api.refusal(cancel, {"reason": "x" * 1001}) == (400, "INVALID_INPUT")
    await api(cancel, {"force": True, "reason": "duplicate"}, 202)
    assert (await ends(run, "cancelled")).metadata["reason"] == "duplicate"
    for request in (cancel, pause, resume):
        assert await api.refusal(request, {}) == (409, "PIPELINE_TERMINAL")


@rule("INT-16")
async def test_a_caller_without_authority_cannot_tell_a_run_from_none(api):
    await api.resting(run := await api.launch(ASK))

    async def seen(request, role):
        reply = await api.send(request, {}, role=role)
        return reply.status_code, reply.content, dict(reply.headers) | {"date": ""}

    for name in ("cancel", "pause", "resume", "retry"):
        real, unknown = (f"POST /flowdrop/api/pipelines/{id}/{name}" for id in (run.id, "nope"))
        for role in ("viewer", "author", "approver", "callback"):
            assert (reply := await seen(real, role)) == await seen(unknown, role)
            assert reply[0] == 403
        assert await api.refusal(unknown, role="operator") == (404, "NOT_FOUND")
    assert (await run.summary()).paused_by == "interrupt"


@pytest.mark.parametrize("route", ["/pipeline/{}/stop", "/executions/{}/cancel"])
async def test_the_editors_stop_replaces_a_pause_and_lets_the_job_finish(api, steps, route):
    steps.hold("first")
    run = await api.launch("{nodes: {first: step, second: step}, edges: [first -> second]}")
    await reaches(run, "job.started")
    await api(f"POST /pipelines/{run.id}/pause", None, 202)
    await api(f"POST {route.format(run.id)}")
    steps.release("first")
    assert (await ends(run, "cancelled")).results.keys() == {"first"}


async def test_dismissing_a_prompt_cancels_its_run(api):
    prompt = await api.resting(run := await api.launch(ASK))
    await api(request := f"POST /interrupts/{prompt['id']}/cancel")
    await ends(run, "cancelled")
    assert await api.refusal(request) == (409, "INTERRUPT_NOT_PENDING")


async def test_retry_runs_the_held_job_again_and_no_finished_one(api, steps):
    steps.failures["held"] = 1
    run = await api.launch("""
        nodes: {paid: step, held: {type: step, onFailure: hold}, ask: confirmation}
        edges: [paid -> held, held -> ask]
    """)
    assert (await api.resting(run))["type"] == "hold"
    await api(retry := f"POST /pipelines/{run.id}/retry")
    await api.test.waiting(run, "ask")
    assert await api.refusal(retry) == (409, "NO_HELD_JOB")
    assert (steps.ran.count("paid"), steps.ran.count("held")) == (1, 2)

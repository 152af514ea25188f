"""The inbox, callbacks, vendors' events and deadlines, over HTTP."""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from flowdrop_temporal.client import rpc
from flowdrop_temporal.telemetry import metrics
from flowdrop_temporal.testing import harness
from flowdrop_temporal.workflows import mailbox
from tests.api.drafts import calling
from tests.support.flows import flow
from tests.support.runs import ends, eventually

rule = pytest.mark.rule
CHOICE = "nodes: {ask: {type: choice_input, message: Which, options: [a, b]}}"


async def inbox_of(api, run):
    listed = await api("GET /interrupts", role="approver")
    return [each for each in listed if each["pipelineId"] == run.id]


@rule("INT-22")
async def test_an_answer_leaves_the_inbox_and_says_who_gave_it(api):
    run = await api.launch(CHOICE)
    [prompt] = await eventually(lambda: inbox_of(api, run))
    answer = f"POST /interrupts/{prompt['id']}"
    assert await api.refusal(answer, {"value": "c"}) == (400, "INVALID_ANSWER")
    assert await api.refusal(answer, {}) == (400, "MALFORMED")
    assert await inbox_of(api, run) == [prompt] == [await api.resting(run)]

    answered = await api(answer, {"value": "a", "resolvedBy": "another"}, role="approver")

    told = [answered[key] for key in ("status", "responseData", "resolvedBy")]
    assert (told, len(answered)) == (["resolved", "a", "the approver"], 24)
    assert (await ends(run)).results["ask"]["user_id"] == "the approver"
    assert await inbox_of(api, run) == []
    assert await api(f"GET /interrupts/{prompt['id']}") == answered
    assert await api(f"GET /pipelines/{run.id}/interrupts?status=resolved") == [answered]
    assert await api(f"GET /pipelines/{run.id}/interrupts?status=pending") == []
    assert await api.refusal(answer, {"value": "b"}) == (409, "INTERRUPT_NOT_PENDING")


async def test_the_inbox_has_pages_which_follow_its_answers(api):
    run = await api.launch("nodes: {a: confirmation, b: confirmation, c: confirmation}")

    async def has_all():
        return len(await inbox_of(api, run)) == 3

    await eventually(has_all)
    whole = await api("GET /interrupts")
    assert [each["createdAt"] for each in whole] == sorted(each["createdAt"] for each in whole)
    page = f"GET /interrupts?limit=2&offset={len(whole) - 3}"
    first = (await api.send(page)).json()
    assert (first["data"], first["pagination"]["total"]) == (whole[-3:-1], len(whole))
    await api(f"POST /interrupts/{whole[-3]['id']}", {"value": True})
    second = (await api.send(page)).json()
    assert (second["data"], second["pagination"]["total"]) == (whole[-2:], len(whole) - 1)


async def test_the_inbox_waits_for_no_worker_to_drop_a_terminated_runs_prompt(
    api, temporal_server, monkeypatch
):
    async with harness(temporal_server.address) as gone:
        run = await gone.start(flow(CHOICE))
        await eventually(lambda: inbox_of(api, run))
    await gone.flowdrop.client.get_workflow_handle(run.id).terminate()
    monkeypatch.setattr(rpc, "WORKER_PATIENCE", timedelta(days=1))
    assert await inbox_of(api, run) == []


@rule("INT-19", "INT-20")
async def test_of_simultaneous_callbacks_one_is_told_200_and_its_value_arrives(api, remote):
    wait = await api.resting(run := await api.launch(calling(remote)))
    assert await inbox_of(api, run) == []
    values = [{"z": n, "a": [2**80, None, "ü\ud83d"]} for n in range(5)]
    callback = f"POST /interrupts/{wait['id']}/callback"
    replies = await asyncio.gather(
        *(api.send(callback, {"value": value}, role="callback") for value in values)
    )
    statuses = [reply.status_code for reply in replies]
    assert sorted(statuses) == [200, 409, 409, 409, 409]
    assert repr((await ends(run)).results["ask"]["response"]) == repr(values[statuses.index(200)])
    assert (await api(f"GET /interrupts/{wait['id']}"))["resolvedBy"] == "the callback"


@rule("INT-19")
async def test_people_and_remotes_cannot_answer_for_each_other(api, remote):
    call = await api.resting(await api.launch(calling(remote)))
    prompt = await api.resting(await api.launch(CHOICE))
    for path, role, refusal in [
        (call["id"], "admin", (409, "WRONG_INTERRUPT_TYPE")),
        (f"{call['id']}/callback", "admin", (403, "ACCESS_DENIED")),
        (prompt["id"], "callback", (403, "ACCESS_DENIED")),
        (f"{prompt['id']}/callback", "callback", (409, "WRONG_INTERRUPT_TYPE")),
    ]:
        assert await api.refusal(f"POST /interrupts/{path}", {"value": "a"}, role=role) == refusal
    for each in (call, prompt):
        assert await api(f"GET /interrupts/{each['id']}") == each


@rule("INT-19")
async def test_each_refused_callback_is_counted_once_by_its_code(api, remote, monkeypatch):
    reader = InMemoryMetricReader()
    counter = MeterProvider([reader]).get_meter("test").create_counter("refused")
    monkeypatch.setattr(metrics, "refused_callbacks", counter)
    late = await api.resting(run := await api.launch(calling(remote)))
    await api.test.expire(run, "ask")
    open = await api.resting(await api.launch(calling(remote)))

    refused = [
        await api.refusal(f"POST /interrupts/{id}/callback", body, role=role)
        for id, body, role in [
            (open["id"], {"value": 1}, None),
            (open["id"], {"value": 1}, "viewer"),
            ("unknown", {}, "callback"),
            ("unknown", {"value": 1}, "callback"),
            (late["id"], {"value": 1}, "callback"),
            (open["id"], {"value": "x" * 2_000_000}, "callback"),
        ]
    ]
    await api(f"POST /interrupts/{open['id']}/callback", {"value": None}, role="callback")
    assert await api.refusal("POST /events/key", b'{"cut', role="callback") == (400, "MALFORMED")

    assert [status for status, _ in refused] == [401, 403, 400, 404, 409, 413]
    [metric] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    counted = {point.attributes["code"]: point.value for point in metric.data.data_points}
    assert counted == {code: 1 for _, code in refused} | {"MALFORMED": 2}


async def test_a_deadline_moves_on_and_stays_finite(api, remote):
    wait = await api.resting(run := await api.launch(calling(remote)))
    extend = f"POST /interrupts/{wait['id']}/extend"
    later = (datetime.now(UTC) + timedelta(days=3)).isoformat(timespec="milliseconds")
    for until in ("0001-01-02T00:00:00+23:00", wait["createdAt"], "9999-01-01T00:00:00Z"):
        assert await api.refusal(extend, {"until": until}) == (400, "INVALID_INPUT")
    unclear = (f"{later[:10]}-05:00Z", f"{later[:10]}T10.5Z", "+2 days")
    for until in (None, "never", later.removesuffix("+00:00"), 2**31, *unclear):
        assert await api.refusal(extend, {"until": until}) == (400, "MALFORMED")

    assert (await api(extend, {"until": later}, role="operator"))["expiresAt"] == later

    async def the_run_knows():
        return (await api.resting(run))["expiresAt"] == later

    await eventually(the_run_knows)
    await api(f"POST /interrupts/{wait['id']}/callback", {"value": 1}, role="callback")
    assert await api.refusal(extend, {"until": later}) == (409, "INTERRUPT_NOT_PENDING")
    prompt = await api.resting(await api.launch(CHOICE))
    refusal = await api.refusal(f"POST /interrupts/{prompt['id']}/extend", {"until": later})
    assert refusal == (409, "NO_DEADLINE")


async def test_a_vendors_event_is_kept_for_its_wait_and_a_repeat_is_dropped(api):
    key = f"order/ü:{uuid.uuid4()}"
    text = f"nodes: {{wait: {{type: wait_for_event, key: '{key}', timeout: 3600}}}}"

    async def deliver(body, **headers):
        delivered = await api(f"POST /events/{key}", body, 202, role="callback", headers=headers)
        assert delivered == {"key": key}

    for _ in range(2):
        await deliver({"own": "format"}, **{"Idempotency-Key": "e1"})
    assert (await ends(await api.launch(text))).results["wait"]["value"] == {"own": "format"}

    await api.resting(second := await api.launch(text))
    await deliver([2])
    assert (await ends(second)).results["wait"]["value"] == [2]
    assert await api.refusal("POST /events/", {}, role="callback") == (400, "INVALID_INPUT")


async def test_an_event_for_a_full_key_is_refused_with_a_time_to_come_back(own_api, monkeypatch):
    monkeypatch.setattr(mailbox, "MAX_KEPT_EVENTS", 1)
    path = f"/events/{uuid.uuid4()}"

    async def refused():
        reply = await api.http.post(path, json={})
        return reply.status_code != 202 and reply

    async with own_api() as api:
        reply = await eventually(refused)
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "30")
    assert reply.json()["error_code"] == "TOO_MANY_EVENTS"
    assert "Send this one again later" in reply.json()["error"]

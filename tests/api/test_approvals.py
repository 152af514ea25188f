"""Who sees a prompt that names its approvers, and what their votes get."""

import pytest

from flowdrop_temporal.settings import Principal
from tests.api.server import TOKENS
from tests.api.test_mcp import connected
from tests.api.test_playground import Chat
from tests.support.runs import ends, eventually

PEOPLE = {"ann": ["finance", "chess"], "bob": ["finance"], "sales": []}


@pytest.fixture(scope="module")
def options():
    tokens = {
        f"{name}-s3cret": {"name": name, "roles": ["approver"], "groups": groups}
        for name, groups in PEOPLE.items()
    }
    # The admin has a verified address, as after a sign-in, and a second token in that name.
    admin = Principal(**TOKENS["admin-s3cret"], groups=["finance"], email="admin@corp.test")
    tokens["mail-s3cret"] = {"name": admin.email, "roles": ["approver"], "groups": ["finance"]}
    return {"tokens": TOKENS | tokens | {"admin-s3cret": admin}}


async def inboxes_with(api, id, query=""):
    async def has_it(role):
        reply = await api.send(f"GET /interrupts{query}", role=role)
        return id in [each["id"] for each in reply.json().get("data", ())]

    return [role for role in (*PEOPLE, "admin", "viewer") if await has_it(role)]


async def test_two_of_a_group_approve(api):
    run = await api.launch(
        "nodes: {ok: {type: approval, approvers: ['group:finance'], required: 2, details: [7]}}"
    )
    id = (await api.resting(run))["id"]
    read, vote, yes = f"GET /interrupts/{id}", f"POST /interrupts/{id}", {"value": True}
    await eventually(lambda: inboxes_with(api, id))
    assert await inboxes_with(api, id) == ["ann", "bob"]
    assert await inboxes_with(api, id, "?all=true") == ["admin", "viewer"]

    assert await api.refusal(read, role="sales") == (403, "NOT_ASSIGNED")
    assert await api.refusal(vote, yes, role="sales") == (403, "NOT_ASSIGNED")
    assert await api.refusal(vote, yes) == (403, "SELF_APPROVAL")
    assert await api.refusal(vote, yes, role="mail") == (403, "SELF_APPROVAL")
    assert (await api.send(read)).json()["refusal"]["error_code"] == "SELF_APPROVAL"
    for wrong in ({"value": "yes"}, yes | {"comment": "x" * 2001}, yes | {"comment": 1}):
        assert (await api.refusal(vote, wrong, role="ann"))[0] == 400

    counted = await api(vote, yes | {"comment": "Seen."}, role="ann")
    [decision] = counted["context"].pop("decisions")
    assert (counted["type"], counted["status"]) == ("approval", "pending")
    assert counted["context"] == {
        "details": [7],
        "approvers": ["group:finance"],
        "required": 2,
        "escalate_after": None,
        "escalate_to": [],
    }
    assert list(decision.values())[:4] == ["ann", "api", True, "Seen."]
    assert await api.refusal(vote, yes, role="ann") == (409, "ALREADY_ANSWERED")
    assert await inboxes_with(api, id) == ["bob"]

    assert (await api(vote, yes, role="bob"))["status"] == "resolved"
    late = (await api.send(vote, yes, role="ann")).json()
    assert late["error"] == "The interrupt is already resolved, by ann and bob."
    await ends(run)

    again = await api(f"POST /pipelines/{run.id}/rerun", {}, 202, role="operator")
    prompt = await api.resting(api.test.flowdrop.run(again["execution_id"]))
    assert await api.refusal(f"POST /interrupts/{prompt['id']}", yes) == (403, "SELF_APPROVAL")


async def test_whoever_launches_from_the_playground_or_by_mcp_cannot_vote(api):
    chat = await Chat.of(api, "nodes: {hear: chat_input, ok: approval}")
    await chat.send("Refund it.")
    flowdrop = api.test.flowdrop
    [turn] = (await flowdrop.sessions.get(chat.session["id"], by="the admin")).open_runs
    async with connected(api, "admin") as client:
        called = await client.call_tool("flow", {"message": "Refund it."})

    for id in (turn, called.structured_content["run_id"]):
        vote = f"POST /interrupts/{(await api.resting(flowdrop.run(id)))['id']}"
        for role in ("admin", "mail"):
            assert await api.refusal(vote, {"value": True}, role=role) == (403, "SELF_APPROVAL")
        await api(vote, {"value": True}, role="ann")


@pytest.mark.rule("RT-GATE-13")
async def test_a_gate_with_approvers_is_in_their_inbox_alone(api):
    run = await api.launch(
        "nodes: {pay: {type: step, requiresConfirmation: require, approvers: bob}}"
    )
    vote = f"POST /interrupts/{(id := (await api.resting(run))['id'])}"
    assert await eventually(lambda: inboxes_with(api, id)) == ["bob"]
    assert await api.refusal(vote, {"value": True}, role="ann") == (403, "NOT_ASSIGNED")
    await api(vote, {"value": False, "comment": "Not today."}, role="bob")
    error = (await ends(run, "failed")).metadata["error"]
    assert error["message"] == "the confirmation was declined: Not today."


async def test_a_prompt_for_anyone_keeps_a_comment(api):
    run = await api.launch("nodes: {ask: confirmation}")
    id = (await api.resting(run))["id"]
    await api(f"POST /interrupts/{id}", {"value": True, "comment": "Fine."}, role="sales")
    await ends(run)
    [prompt] = await api(f"GET /pipelines/{run.id}/interrupts")
    assert [(k["by"], k["comment"]) for k in prompt["context"]["decisions"]] == [("sales", "Fine.")]

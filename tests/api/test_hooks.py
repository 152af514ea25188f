"""Webhooks that start runs. Each sender is played from its vendor's description."""

import asyncio
import base64
import gzip
import hmac
import json
import time
import uuid
from urllib.parse import urlencode

import pytest

from flowdrop_temporal import UnauthenticatedError, parse_workflow
from flowdrop_temporal.client.webhook_vendors import SCHEMES, WebhookRequest

rule = pytest.mark.rule
KEY = b"the key of a standard webhook"
SECRET = "whsec_" + base64.b64encode(KEY).decode()
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_HOOK", SECRET + "\n")


def signed(vendor, body, *, secret=SECRET, age=0, id="1"):
    """The headers of one attempt."""
    at, key = int(time.time()) - age, secret.encode()

    def digest(prefix, key=key):
        return hmac.digest(key, prefix.encode() + body, "sha256")

    standard = base64.b64encode(digest(f"{id}.{at}.", KEY if secret == SECRET else key)).decode()
    return {
        "github": {
            "X-Hub-Signature-256": f"sha256={digest('').hex()}",
            "X-GitHub-Delivery": str(uuid.uuid4()),
        },
        "stripe": {"Stripe-Signature": f"t={at},v1={'0' * 64},v1={digest(f'{at}.').hex()},v0=1"},
        "slack": {
            "X-Slack-Signature": f"v0={digest(f'v0:{at}:').hex()}",
            "X-Slack-Request-Timestamp": str(at),
        },
        "standard": {
            "webhook-id": id,
            "webhook-timestamp": str(at),
            "webhook-signature": f"v1,b2xk v1,{standard}",
        },
        "token": {"Authorization": f"Bearer {secret}", "Idempotency-Key": id},
    }[vendor]


class Hook:
    def __init__(self, api, vendor, trigger={}, **more):
        self.api, self.vendor, self.id = api, vendor, f"hook_{uuid.uuid4().hex[:8]}"
        self.document = {
            "id": self.id,
            "triggers": [{"webhook": vendor, "secret": "HOOK", **trigger}],
            "nodes": {"start": "trigger"},
            "outputs": {"data": "start.data"},
        } | more
        (api.folder / f"{self.id}.json").write_text(json.dumps(self.document))

    async def send(self, body, headers=None, query="", **how):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = signed(self.vendor, body, **how) if headers is None else headers
        return await self.api.send(
            f"POST /hooks/{self.id}{query}", body, role=None, headers=headers
        )

    async def run(self, *body, **how):
        reply = await self.send(*body, **how)
        assert reply.status_code == 202, reply.text
        return reply.json()["data"]["execution_id"]

    async def data(self, *body, **how):
        run = self.api.test.flowdrop.run(await self.run(*body, **how))
        return (await run.result()).outputs["data"]


@pytest.mark.parametrize("vendor", SCHEMES)
async def test_a_delivery_starts_one_run_however_often_it_is_tried(api, vendor):
    hook, event = Hook(api, vendor), {"id": "evt_1", "event_id": "Ev1", "text": "é"}
    assert await hook.data(event, age=200) == {"payload": event}
    again = event if vendor == "github" else event | {"pending_webhooks": 1}
    first, *repeats = await asyncio.gather(hook.run(event), hook.run(again), hook.run(again))
    assert repeats == [first, first]
    assert await hook.run({"id": "evt_2", "event_id": "Ev2"}, id="2") != first

    history = await api.test.flowdrop.client.get_workflow_handle(first).fetch_history()
    assert SECRET.encode() not in b"".join(each.SerializeToString() for each in history.events)


async def test_attempts_that_come_at_once_and_differ_start_one_run(api):
    hook = Hook(api, "stripe")
    runs = await asyncio.gather(*(hook.run({"id": "evt_1", "left": n}) for n in range(4)))
    assert len(set(runs)) == 1


@pytest.mark.parametrize("vendor", SCHEMES)
async def test_nothing_is_parsed_without_a_fitting_signature(api, vendor, monkeypatch, caplog):
    hook, broken = Hook(api, vendor), b'{"not": json'
    good = signed(vendor, broken)
    wrong = [{}, signed(vendor, broken, secret="guess"), dict.fromkeys(good, b"\xff")]
    if vendor != "token":
        wrong.append(signed(vendor, b"{}"))
    if vendor not in ("token", "github"):
        wrong += [signed(vendor, broken, age=age) for age in (310, -310)]
    for headers in wrong:
        assert (await hook.send(broken, headers)).status_code == 401, headers
    assert (await hook.send(broken, good)).status_code == 400

    for unusable in ("", " ", "whsec_", "whpk_cHVibGlj"):
        monkeypatch.setenv("FLOWDROP_SECRET_HOOK", unusable)
        headers = signed(vendor, b"{}", secret=unusable.strip() or "none")
        assert (await hook.send(b"{}", headers)).status_code == 401
    assert "FLOWDROP_SECRET_HOOK is not set" in caplog.text
    assert SECRET not in caplog.text


def test_githubs_own_example():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    request = WebhookRequest(b"Hello, World!", {"x-hub-signature-256": signature}, 0)
    assert SCHEMES["github"].is_signed(request, "It's a Secret to Everybody")


async def test_a_handshake_is_answered_and_starts_nothing(api):
    github, slack, standard = (Hook(api, each) for each in ("github", "slack", "standard"))
    challenge = {"type": "url_verification", "challenge": "3eZ"}
    replies = [
        await slack.send(challenge),
        await standard.send(b"", {"webhook-challenge": "abc"}),
        await slack.send(b"ssl_check=1&token=abc", FORM),
        await github.send({"zen": "Keep it simple.", "hook_id": 1}),
    ]
    assert [each.status_code for each in replies] == [200] * 4
    assert replies[0].json() == {"challenge": "3eZ"}
    answer = hmac.digest(hmac.digest(KEY, b"wev-v1", "sha256"), b"abc", "sha256")
    expected = f"v1,{base64.b64encode(answer).decode()}"
    assert replies[1].headers["webhook-challenge-response"] == expected
    assert (await slack.send(challenge, secret="guess")).status_code == 401
    assert await slack.run({"text": "a&ssl_check=1&b"})


async def test_forms_as_github_and_slack_send_them(api):
    github, slack, event = Hook(api, "github"), Hook(api, "slack"), {"ref": "a & é"}
    wrapped = urlencode({"payload": json.dumps(event)}).encode()
    for hook in (github, slack):
        assert await hook.data(wrapped, signed(hook.vendor, wrapped) | FORM) == {"payload": event}
    command = b"command=%2Frefund&text=order+42"
    headers = signed("slack", command) | FORM
    reply = await slack.send(command, headers | {"User-Agent": "Slackbot 1.0"})
    assert (reply.status_code, reply.content) == (200, b"")
    assert "delivered before" in (await slack.send(command, headers)).json()["message"]
    assert (await slack.data(command, headers))["payload"]["text"] == "order 42"


async def test_a_sender_with_only_a_token_may_mean_the_same_body_twice(api):
    hook, packed = Hook(api, "token"), gzip.compress(b'{"a": 1}')
    first = await hook.run(b"{}", {"X-Gitlab-Token": SECRET})
    assert await hook.run(b"{}", {}, "?" + urlencode({"token": SECRET})) != first
    headers = {"X-Webhook-Token": SECRET, "Content-Encoding": "gzip"}
    assert await hook.data(packed, headers) == {"payload": {"a": 1}}


async def test_a_token_trigger_can_name_where_the_body_has_its_id(api):
    hook, headers = Hook(api, "token", {"id": "payload.event.id"}), {"X-Webhook-Token": SECRET}
    events = ({"id": 7}, {"id": 7, "attempt": 2}, {"id": 8}, {"id": ""}, {"id": ""})
    first, repeat, *others = [await hook.run({"event": each}, headers) for each in events]
    assert first == repeat
    assert len({first, *others}) == 4


async def test_either_secret_counts_while_one_is_replaced(api, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_NEW_HOOK", "newer")
    hook = Hook(api, "github", {"secret": ["new-hook", "${{ secrets.HOOK }}", "UNSET"]})
    assert await hook.run({}) == await hook.run({}, secret="newer")


@rule("LANG-18")
async def test_a_mapping_fills_inputs_from_paths_and_literals(api):
    mapping = {
        "repo": "payload.repos[0].name",
        "kind": "event",
        "a": "literal:payload.text",
        "b": "'payload.text'",
        "c": '"two words"',
        "d": 7,
        "absent": "payload.nothing",
        "null": "payload.none",
    }
    inputs = {name: {} for name in mapping} | {"repo": {"type": "string", "required": True}}
    hook = Hook(api, "github", {"inputs": mapping, "message": "payload.text"}, inputs=inputs)
    body = json.dumps({"repos": [{"name": "shop"}], "text": "hi", "none": None}).encode()
    assert await hook.data(body, signed("github", body) | {"X-GitHub-Event": "push"}) == {
        "payload": json.loads(body),
        "repo": "shop",
        "kind": "push",
        "message": "hi",
        "a": "payload.text",
        "b": "payload.text",
        "c": "two words",
        "d": 7,
    }
    assert "repo is required" in (await hook.send({})).json()["error"]


async def test_its_run_has_labels_from_the_payload(api):
    mapping = {"order": "payload.order", "title": "payload.title"}
    inputs, labels = {name: {} for name in mapping}, {name: name for name in mapping}
    hook = Hook(api, "github", {"inputs": mapping}, inputs=inputs, labels=labels)
    run = await hook.run({"order": 42, "title": "a" * 300})
    assert (await api(f"GET /pipeline/{run}/status"))["labels"] == {
        "order": "42",
        "title": "a" * 100,
    }


async def test_runs_for_one_key_of_the_payload_take_turns(api):
    more = {"inputs": {"customer": {}}, "concurrency": {"key": "customer", "limit": 1}}
    more |= {"nodes": {"ask": "confirmation"}, "outputs": {}}
    hook = Hook(api, "stripe", {"inputs": {"customer": "payload.customer"}}, **more)
    events = ({"id": f"evt_{n}", "customer": name} for n, name in enumerate("aab"))
    first, second, other = [api.test.flowdrop.run(await hook.run(each)) for each in events]
    for run in (first, other):
        await api.resting(run)
    assert (await second.summary()).status == "pending"
    for run in (second, first, other):
        await run.cancel()


async def test_no_trigger_is_like_no_workflow_and_a_body_has_a_limit(api):
    hook = Hook(api, "github", triggers=[])
    without, unknown = await hook.send({}), await api.send("POST /hooks/unknown", {}, role=None)
    assert (without.status_code, without.text) == (404, unknown.text)
    refusal = await api.refusal(f"POST /workflows/{hook.id}/execute", {"inputs": {"payload": 1}})
    assert refusal == (400, "INVALID_INPUT")
    assert (await Hook(api, "github").send(b"a" * 2_000_000)).status_code == 413


async def test_a_save_and_an_import_keep_the_trigger(api, monkeypatch):
    hook = Hook(api, "github")
    drawn = await api(f"GET /workflows/{hook.id}")
    drawn["nodes"][0]["position"] = {"x": 5, "y": 9}
    await api(f"PUT /workflows/{hook.id}", drawn)
    stored = json.loads(api.files()[f"{hook.id}.json"])
    assert (stored["triggers"], "layout" in stored) == (hook.document["triggers"], True)
    exported = (await api.send(f"GET /workflows/{hook.id}/export")).json()
    await api("POST /workflows/import", exported | {"id": "copy"}, 201)

    monkeypatch.delenv("FLOWDROP_SECRET_HOOK")
    [shown] = await api("GET /workflows/copy/hooks", role="viewer")
    assert shown["url"] == f"{api.origin}/api/flowdrop/hooks/copy"
    assert shown["fault"] == "FLOWDROP_SECRET_HOOK is not set."


async def test_a_teams_own_server_can_receive_it(api):
    workflow, body = parse_workflow(Hook(api, "stripe").document), b'{"id": "evt_1"}'
    reply = await api.test.flowdrop.receive_webhook(workflow, body, signed("stripe", body))
    assert (reply.status, json.loads(reply.body)["data"]["execution_id"]) == (202, reply.run.id)
    with pytest.raises(UnauthenticatedError):
        await api.test.flowdrop.receive_webhook(workflow, body + b" ", signed("stripe", body))

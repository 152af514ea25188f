"""The playground's routes: sessions, their messages, and who may use them."""

import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta

import pytest

from flowdrop_temporal import FlowDrop, node
from flowdrop_temporal.client import rpc
from flowdrop_temporal.testing import ScriptedModel, ToolCall
from tests.api.server import TOKENS, Api
from tests.support.chats import CHILD, PARENT
from tests.support.flows import flow
from tests.support.runs import ends, eventually

rule = pytest.mark.rule

ECHO = "nodes: {ask: chat_input, work: step, say: chat_output}\n"
ECHO += "edges: [ask.message -> work.value, work.result -> say.message]"
AGENT = """
inputs: {question: helper.message}
outputs: {answer: helper.text}
nodes: {helper: agent, draw: {type: draw, requiresConfirmation: require}}
edges: [draw.tool -> helper.tool]
"""
FORM = """
nodes:
  ask:
    type: form_input
    message: More?
    schema:
      required: [gift]
      properties:
        gift: {type: boolean}
        tip: {type: number}
        note: {type: string}
        code: {type: string, minLength: 4}
        rows: {type: array, items: {properties: {floor: {enum: [1, 2]}}}}
"""
REQUIRES = "inputs: {bars: {to: chart.bars, required: true}}\nnodes: {chart: draw}"
BASE_KEYS = {"id", "sessionId", "role", "content", "timestamp", "status", "sequenceNumber"}
BASE_KEYS |= {"nodeId", "metadata"}


@node
async def draw(bars: int) -> dict:
    return {"result": "drawn", "artifacts": [{"type": "chart", "payload": {"bars": bars}}]}


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def options(steps, model):
    reader = {"name": "the admin", "roles": ["viewer"]}
    tokens = TOKENS | {"reader-s3cret": reader}
    return {"tokens": tokens, "nodes": [steps.node, draw], "models": model.routes()}


@dataclass
class Chat:
    api: Api
    session: dict

    @classmethod
    async def of(cls, api, text, id="flow", **options):
        (api.folder / f"{id}.yml").write_text(text)
        request = f"POST /workflows/{id}/playground/sessions"
        return cls(api, await api(request, {"name": "Mine"}, 201, **options))

    def __str__(self):
        return f"/playground/sessions/{self.session['id']}"

    async def send(self, text):
        return await self.api(f"POST {self}/messages", {"content": text, "inputs": {}})

    async def poll(self, **params):
        return (await self.api.send(f"GET {self}/messages", params=params)).json()

    async def rests(self, status="completed"):
        """The messages, once no turn is open."""

        async def last_poll():
            return (poll := await self.poll())["sessionStatus"] != "running" and poll

        poll = await eventually(last_poll)
        assert poll["sessionStatus"] == status
        return poll["data"]

    async def prompt(self):
        async def pending():
            rows = (await self.poll())["data"]
            return [row for row in rows if row["status"] == "pending" and row["role"] != "user"]

        return (await eventually(pending))[0]

    async def answer(self, value):
        prompt = await self.prompt()
        await self.api(f"POST /interrupts/{prompt['metadata']['interrupt_id']}", {"value": value})
        return prompt


def said(rows):
    return [(row["role"], row["content"]) for row in rows if row["role"] != "log"]


@rule("PLAY-1", "PLAY-2", "PLAY-4", "STORE-12")
async def test_a_conversation_has_one_row_for_each_session_and_message(api):
    chat = await Chat.of(api, ECHO, "rows")
    created = chat.session
    assert created == {
        "id": str(uuid.UUID(created["id"])),
        "workflowId": "rows",
        "name": "Mine",
        "status": "idle",
        "createdAt": datetime.fromisoformat(created["createdAt"]).isoformat("T", "milliseconds"),
        "updatedAt": created["createdAt"],
        "metadata": {},
        "executions": [],
        "owner": {"id": "the admin", "name": "the admin"},
    }
    assert await api(f"GET {chat}") == created
    assert await eventually(lambda: api("GET /workflows/rows/playground/sessions")) == [created]

    sent = await chat.send("Hello")
    rows = await chat.rests()
    assert said(rows) == [("user", "Hello"), ("assistant", "Hello")]
    assert [row["nodeId"] for row in rows if row["role"] == "log"] == ["ask", "work", "say"]
    assert (sent["status"], rows[0]) == ("processing", sent | {"status": "completed"})
    for row in rows[0], rows[-1]:
        assert row.keys() == BASE_KEYS | {"executionId"}
        assert (uuid.UUID(row["id"]).version, row["sessionId"]) == (5, created["id"])
        assert await api(f"GET {chat}/messages/{row['id']}") == row
        state = {key: row[key] for key in ("id", "status", "sequenceNumber", "timestamp")}
        assert await api(f"GET {chat}/messages/{row['id']}/status") == state
    turns = (await api(f"GET {chat}"))["executions"]
    assert [(each["id"], each["status"]) for each in turns] == [(sent["executionId"], "completed")]


@rule("PLAY-3")
async def test_messages_are_paged_by_their_numbers_and_by_their_times(api):
    chat = await Chat.of(api, ECHO)
    for text in "ab":
        await chat.send(text)
        rows = await chat.rests()
    assert (await chat.poll()).keys() == {"success", "data", "hasMore", "hasOlder", "sessionStatus"}

    async def page(**params):
        poll = await chat.poll(**params)
        return poll["data"], poll["hasMore"], poll["hasOlder"]

    assert await page(limit=3) == (rows[-3:], True, True)
    assert await page(limit=len(rows)) == (rows, True, False)
    assert await page(limit=3, before=rows[2]["sequenceNumber"]) == (rows[:2], False, False)
    assert await page(limit=3, since=rows[1]["sequenceNumber"]) == (rows[2:5], True, True)
    assert await page(since="-1", before="soon") == (rows, False, False)
    for index, row in enumerate(rows, 1):  # several of them happened in one millisecond
        assert await page(since=row["timestamp"]) == (rows[index:], False, True)
    assert await api(f"GET {chat}/messages?since={rows[-2]['timestamp']}") == rows[-1:]


@rule("PLAY-5", "MEM-9", "MEM-15")
async def test_a_session_is_its_owners_and_reading_it_is_not_driving_it(api):
    chat = await Chat.of(api, ECHO, "owned")
    theirs = await Chat.of(api, ECHO, "owned", role="operator")
    message = f"{chat}/messages/{(await chat.send('Secret'))['id']}"
    rows = await chat.rests()
    reads = f"GET {chat}", f"GET {chat}/messages", f"GET {message}", f"GET {chat}/interrupts"
    drives = f"POST {chat}/messages", f"POST {chat}/stop", f"DELETE {chat}"
    for request in *reads, *drives:
        refusal = await api.refusal(request, {"content": "x"}, role="operator")
        assert refusal == (404, "NOT_FOUND"), request
        reply = await api.send(request, {"content": "x"}, role="reader")
        assert reply.status_code == (200 if request in reads else 403), request
    for method in "PUT", "DELETE":
        assert (await api.send(f"{method} {message}", {"content": "x"})).status_code == 405
    assert await chat.rests() == rows

    async def listed(role, query=""):
        reply = await api.send(f"GET /workflows/owned/playground/sessions{query}", role=role)
        return [row["id"] for row in reply.json()["data"]], reply.json()["pagination"]["total"]

    assert await listed("admin") == ([chat.session["id"]], 1)
    assert await listed("operator") == ([theirs.session["id"]], 1)
    assert await listed("viewer") == await listed("admin", "?ids=x,-1") == ([], 0)
    await api(f"DELETE {chat}")
    assert await api.refusal(f"GET {message}") == (404, "NOT_FOUND")


async def test_a_turn_is_stopped_and_the_next_is_taken_at_once(api, steps):
    chat = await Chat.of(api, ECHO)
    assert await api.refusal(f"POST {chat}/stop") == (409, "NO_OPEN_TURN")
    steps.hold("slow")
    (api.folder / "flow.yml").write_text(ECHO.replace("work", "slow"))
    await chat.send("a")
    await steps.begun("slow")
    assert await api.refusal(f"POST {chat}/messages", {"content": "x"}) == (409, "TURN_IS_OPEN")
    await api(f"POST {chat}/stop")
    assert (await chat.send("b"))["status"] == "pending"
    steps.release("slow")
    assert said(await chat.rests()) == [
        ("user", "a"),
        ("system", "The turn was stopped."),
        ("user", "b"),
        ("assistant", "b"),
    ]


async def test_with_no_worker_a_stopped_turn_makes_way_too(api, monkeypatch):
    monkeypatch.setattr(rpc, "WORKER_PATIENCE", timedelta(seconds=0.5))
    idle = FlowDrop(api.test.flowdrop.client, task_queue="nobody-serves-this")
    await idle.start(flow("nodes: {ask: chat_input}"), session="alone")
    session = await idle.sessions.get("alone")
    assert await idle.sessions.is_busy(session)
    await idle.sessions.stop("alone")
    assert not await idle.sessions.is_busy(session)


@rule("RT-TOOL-4", "RT-TOOL-7")
async def test_a_gate_is_answered_in_the_chat_and_artifacts_come_once_on_the_reply(api, model):
    model.say(ToolCall("draw", {"bars": 1}), ToolCall("draw", {"bars": 2}), "Two charts.")
    chat = await Chat.of(api, AGENT)
    sent = await chat.send("Draw")
    first = await chat.answer(True)
    assert first["content"] == 'Allow draw to run? With {"bars": 1}'
    assert first["metadata"]["interrupt_type"] == "confirmation"
    await eventually(lambda: len(model.requests) == 2)
    second = await chat.prompt()
    assert (await chat.poll(since="2999-01-01T00:00:00Z"))["data"] == [second]
    assert not [row for row in (await chat.poll())["data"] if "toolArtifacts" in row]
    await chat.answer(True)

    rows = await chat.rests()
    result = await api(f"GET /pipeline/{sent['executionId']}/result")
    artifacts = result["metadata"]["tool_artifacts"]
    assert [each["payload"]["bars"] for each in artifacts] == [1, 2]
    assert [(k["content"], k["toolArtifacts"]) for k in rows if "toolArtifacts" in k] == [
        ("Two charts.", artifacts)
    ]
    assert model.requests[0].said("user") == ["Draw"]
    answered = await api(f"GET {chat}/messages/{first['id']}")
    assert (answered["status"], answered["metadata"]["response_value"]) == ("completed", True)
    assert len(await api(f"GET {chat}/interrupts?status=resolved")) == 2


async def test_sub_workflows_and_the_items_of_a_map_ask_in_the_chat(api):
    (api.folder / "child.yml").write_text(CHILD)
    chat = await Chat.of(api, PARENT)
    await chat.send("Go")
    for question in "first", "second", "third":
        assert (await chat.answer(True))["content"] == question
    assert [row["status"] for row in await chat.rests() if row["role"] == "assistant"] == [
        "completed"
    ] * 3


async def test_a_form_is_answered_as_the_editor_sends_it(api):
    chat = await Chat.of(api, FORM)
    await chat.send("Go")
    controls = (await chat.prompt())["metadata"]
    assert controls["default_value"] == {"gift": False}
    answer = f"POST /interrupts/{controls['interrupt_id']}"
    assert await api.refusal(answer, {"value": {"gift": ""}}) == (400, "INVALID_ANSWER")
    given = {"gift": False, "tip": "", "code": "", "note": "", "rows": [{"floor": "2"}]}
    taken = (await api(answer, {"value": given}))["responseData"]
    assert taken == {"gift": False, "note": "", "rows": [{"floor": 2}]}
    await chat.rests()


async def test_whoever_sends_a_message_cannot_approve_its_turn(api):
    chat = await Chat.of(api, "nodes: {sure: {type: approval, message: Pay?}}")
    await chat.send("Pay")
    prompt = await chat.prompt()
    answer = f"POST /interrupts/{prompt['metadata']['interrupt_id']}"
    assert (await api.refusal(answer, {"value": True}))[0] == 403
    await api(f"POST {chat}/stop")
    assert said(await chat.rests())[1] == ("system", "Pay? (cancelled)")


async def test_a_held_job_and_a_failure_are_told(api, steps):
    steps.failures["down"] = 2
    chat = await Chat.of(api, "nodes: {down: step}")
    await chat.send("Go")
    rows = await chat.rests("failed")
    assert said(rows)[1] == ("system", "The turn failed at down: the vendor is down")
    assert rows[0]["status"] == "failed"
    (api.folder / "flow.yml").write_text("nodes: {down: {type: step, onFailure: hold}}")
    await api.resting(api.test.flowdrop.run((await chat.send("Go"))["executionId"]))
    assert "down failed, and is held" in (await chat.poll())["data"][-1]["content"]


@rule("API-2")
async def test_a_turns_inputs_are_judged_like_a_launchs(api):
    chat = await Chat.of(api, REQUIRES)
    for inputs in {}, {"bars": "many"}, {"bars": 1, "chart": {"bars": 2}}:
        launch = await api.send("POST /workflows/flow/execute", {"inputs": inputs})
        turn = await api.send(f"POST {chat}/messages", {"content": "Go", "inputs": inputs})
        assert (turn.status_code, turn.json()) == (400, launch.json())
    assert await chat.rests("idle") == []


@rule("API-3")
async def test_a_session_whose_workflow_is_gone_is_read_but_takes_no_turn(api):
    chat = await Chat.of(api, ECHO)
    (api.folder / "flow.yml").unlink()
    reply = await api.send(f"POST {chat}/messages", {"content": "Hello"})
    assert (reply.status_code, reply.json()["error_code"]) == (409, "NO_WORKFLOW")
    assert chat.session["id"] not in reply.text
    assert await chat.rests("idle") == []
    assert await api.refusal("POST /workflows/flow/playground/sessions") == (404, "NOT_FOUND")


async def test_with_no_tokens_a_named_session_of_anyone_goes_on_under_its_uuid(own_api, steps):
    async with own_api(nodes=[steps.node]) as api:
        (api.folder / "flow.yml").write_text(ECHO)
        file = api.folder / "flow.yml"
        await ends(await api.test.start(file, message="a", session="notes", by="ann"))
        [session] = await eventually(lambda: api("GET /workflows/flow/playground/sessions"))
        assert (session["name"], session["owner"]["id"]) == ("notes", "ann")
        assert await api.refusal("GET /playground/sessions/notes") == (404, "NOT_FOUND")
        await (chat := Chat(api, session)).send("b")
        assert [text for _, text in said(await chat.rests())] == [*"aabb"]

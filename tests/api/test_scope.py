"""A token for some workflows, and a server that is read-only."""

import re
import uuid

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from flowdrop_temporal import NotFoundError, Settings, SettingsError
from flowdrop_temporal.api import create_app, scope
from flowdrop_temporal.api.mcp.answers import RESULT_TOOL
from flowdrop_temporal.api.mcp.tools import WorkflowTools
from flowdrop_temporal.api.scope import Scope
from flowdrop_temporal.api.sign_in.people import principal_of
from flowdrop_temporal.api.store.folder import WorkflowStore
from flowdrop_temporal.core.timer_ids import timer_id
from flowdrop_temporal.nodes.callback_address import API_PREFIX
from tests.api.server import ROLES, TOKENS, bearer, operations
from tests.support.runs import ends, eventually

OF_ALL_WORKFLOWS = {"/system/gc"}
"""The routes that a limited token is refused on purpose."""

WITHOUT_A_ROLE = (
    r"/(health|openapi\.json|hooks/{id}|sign-in.*|console.*|editor(/(build/|icons/|{).*)?)?"
)
ASKING = "nodes: {ask: confirmation}"


@pytest.fixture(scope="module")
def options():
    limited = {"name": "refunds", "roles": [*ROLES, "admin"], "workflows": ["refund*"]}
    twin = {"name": "refunds", "roles": ["operator"]}  # so it owns the same sessions
    return {"tokens": TOKENS | {"limited-s3cret": limited, "twin-s3cret": twin}}


def test_every_route_has_been_thought_of(api):
    for route in iter_route_contexts(create_app(api.test.flowdrop).routes):
        path = route.original_route.path
        ways = (
            path in scope.OF_NO_WORKFLOW | scope.NARROWING or scope.subject_of(path),
            path in OF_ALL_WORKFLOWS,
            re.fullmatch(WITHOUT_A_ROLE, path),
        )
        assert sum(map(bool, ways)) == 1, f"{path} needs its place in api/scope.py"


async def test_what_is_of_another_workflow_is_like_what_is_not_there(api):
    ours, theirs = await api.launch(ASKING, "refund_1"), await api.launch(ASKING, "payroll")
    own_prompt, prompt = (await api.resting(ours))["id"], (await api.resting(theirs))["id"]
    session = await api("POST /workflows/payroll/playground/sessions", {}, 201, role="twin")
    hidden = {"workflow": "payroll", "interrupts": prompt, "playground": session["id"]}
    files, nothing = api.files(), str(uuid.uuid4())

    for route in operations(api.document):
        if "{id}" in route and "/nodes/" not in route:
            id = next((hidden[k] for k in hidden if f"p/{k}" in route), theirs.id)
            request = re.sub(r"{(?!id)\w+}", "1", route)
            real, unreal = [
                await api.send(request.format(id=each), {"value": True}, role="limited")
                for each in (id, nothing)
            ]
            assert (real.status_code, real.text.replace(id, nothing)) == (404, unreal.text), route
    for timer in (timer_id(each, nothing) for each in (theirs.id, nothing)):
        reply = await api.send(f"GET /interrupts/{timer}", role="limited")
        assert reply.json()["error"] == f"There is no interrupt {timer!r}."
    assert api.files() == files
    assert (await api(f"GET /interrupts/{prompt}"))["status"] == "pending"
    turn = {"session": session["id"]}
    assert (await api.refusal("POST /workflows/refund_1/execute", turn, role="limited"))[0] == 404
    taken = await api.send("POST /workflows/refund_1/execute", {"id": theirs.id}, role="limited")
    assert taken.status_code == 409
    assert "payroll" not in taken.text.replace(theirs.id, "")

    async def ids(path, role):
        reply = (await api.send(f"GET {path}", role=role)).json()
        if role == "limited":  # the count holds no others either
            assert reply.get("pagination", {}).get("total") in (None, len(reply["data"]))
        return {row["id"] for row in reply["data"]}

    for path, own, other in (
        ("/executions", ours.id, theirs.id),
        ("/interrupts?limit=100", own_prompt, prompt),
        ("/interrupts?all=true", own_prompt, prompt),
        ("/workflows", "refund_1", "payroll"),
        ("/nodes?search=Runs+the+workflow", "workflow:refund_1", "workflow:payroll"),
    ):

        async def has_both(path=path, both=frozenset({own, other})):
            return both <= await ids(path, "admin")

        await eventually(has_both)
        assert {own, other} & await ids(path, "limited") == {own}, path
    assert (await api.refusal("GET /nodes/workflow:payroll", role="limited"))[0] == 404
    assert (await api("GET /me", role="limited"))["workflows"] == ["refund*"]
    await api(f"POST /interrupts/{own_prompt}", {"value": True}, role="limited")
    await theirs.cancel()


async def test_a_session_is_not_erased_with_the_turns_of_another_workflow(api):
    turns = []
    for id in ("refund_chat", "payroll_chat"):
        (api.folder / f"{id}.yml").write_text("nodes: {say: chat_output}")
        turn = {"session": "mixed", "message": "hi"}
        launched = await api(f"POST /workflows/{id}/execute", turn, 202, role="twin")
        turns.append(run := api.test.flowdrop.run(launched["execution_id"]))
        await ends(run)

    erase = "DELETE /playground/sessions/mixed/data"
    refused = await api.send(erase, role="limited")
    assert (refused.status_code, refused.json()["error_code"]) == (409, "TURNS_OF_OTHERS")
    assert "payroll" not in refused.text
    assert [(await each.summary()).status for each in turns] == ["completed"] * 2
    erased = await api(erase, role="admin")
    assert {each.id for each in turns} < {each["id"] for each in erased["workflows"]}


async def test_an_event_goes_only_to_a_run_of_its_senders_workflows(api):
    key = uuid.uuid4().hex
    text = f"{{outputs: {{it: w.value}}, nodes: {{w: {{type: wait_for_event, key: k{key}}}}}}}"

    async def send(sender):
        same_id = {"Idempotency-Key": "1"}
        await api(f"POST /events/k{key}", {"by": sender}, 202, role=sender, headers=same_id)

    await api.resting(theirs := await api.launch(text, "payroll"))
    await send("limited")
    await send("callback")
    assert (await ends(theirs)).outputs == {"it": {"by": "callback"}}
    await api.resting(still_waiting := await api.launch(text, "payroll"))
    assert (await ends(await api.launch(text, "refund_1"))).outputs == {"it": {"by": "limited"}}
    await still_waiting.cancel()


@pytest.mark.parametrize("other", ["payroll", "not_there_yet"])
async def test_an_author_cannot_have_another_workflow_run(api, other):
    (api.folder / "payroll.yml").write_text(ASKING)
    (api.folder / "refund_1.yml").write_text(ASKING)
    files, asking = api.files(), {"ask": "confirmation"}
    for document in (
        {"id": other, "nodes": asking},
        {"id": "refund_2", "nodes": {"it": f"workflow:{other}"}},
        {"id": "refund_2", "nodes": {"it": {"type": "map", "workflow_id": other}}},
        {"id": "refund_2", "nodes": asking, "on_failure": other},
    ):
        refusal = await api.refusal("POST /workflows/import", document, role="limited")
        assert refusal == (403, "ACCESS_DENIED"), document
    edit = {"name": "x", "metadata": {"orchestrator_settings": {"on_cancel": other}}}
    assert (await api.refusal("PUT /workflows/refund_1", edit, role="limited"))[0] == 403
    calling = {"nodes": {"it": f"workflow:{other}"}}
    checked = await api("POST /workflows/validate", calling, role="limited")
    assert (checked["valid"], checked["storable"]) == (False, False)
    assert api.files() == files
    made = await api("POST /workflows", {"name": "New"}, 201, role="limited")
    assert made["id"].startswith("refund")


async def test_a_run_keeps_the_sub_workflow_that_its_author_gave_it(api):
    (api.folder / "shared.yml").write_text("nodes: {say: chat_output}")
    (api.folder / "refund_1.yml").write_text("nodes: {it: 'workflow:shared'}")
    run = await api("POST /workflows/refund_1/execute", {}, 202, role="limited")
    assert (await api.test.flowdrop.run(run["execution_id"]).result()).status == "completed"


async def test_the_mcp_tools_are_of_the_callers_workflows(api):
    for id in ("refund_1", "payroll"):
        (api.folder / f"{id}.yml").write_text("nodes: {say: chat_output}")
    theirs = await api.launch("nodes: {say: chat_output}", "payroll")
    run = await api.test.flowdrop.rerun(theirs.id, id=f"mcp-{uuid.uuid4().hex}")
    store = WorkflowStore(api.test.flowdrop, api.folder).within(Scope(("refund*",)))
    tools = WorkflowTools(api.test.flowdrop, store, None)
    assert [each["name"] for each in await tools.listed()] == ["refund_1", RESULT_TOOL]
    for name, arguments in (("payroll", {}), (RESULT_TOOL, {"run_id": run.id})):
        with pytest.raises(NotFoundError):
            await tools.call(name, arguments)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("TOKENS", '{"t": {"name": "a", "roles": [], "workflows": "refund*"}}', "a list of"),
        ("TOKENS", '{"t": {"name": "a", "roles": [], "workflows": null}}', "a list of"),
        ("OIDC_WORKFLOWS", '{"finanse": ["refund*"]}', "not in FLOWDROP_OIDC_ROLES"),
        ("OIDC_WORKFLOW", "{}", "did you mean FLOWDROP_OIDC_WORKFLOWS"),
    ],
)
def test_a_limit_that_would_not_hold_is_refused(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"FLOWDROP_{name}", value)
    with pytest.raises(SettingsError, match=cause):
        Settings.load()


def test_a_groups_limit_holds_for_that_groups_roles():
    settings = Settings.model_construct(
        oidc_roles={"finance": {"operator"}, "shop": {"operator"}, "staff": {"viewer"}},
        oidc_workflows={"finance": ("refund*",), "shop": ("order",)},
    )
    claims = {"iss": "https://id.test", "sub": "1", "groups": ["finance", "shop", "staff"]}
    person = principal_of(claims, settings)
    assert Scope.of(person, ["operator"], settings) == Scope(("order", "refund*"))
    assert Scope.of(person, ["viewer", "operator"], settings) == Scope()
    assert Scope.of(person, ["author"], settings) == Scope(())


async def test_a_read_only_server_changes_no_file(api):
    (api.folder / "flow.yml").write_text(ASKING)
    files, app = api.files(), create_app(api.test.flowdrop, api.folder, read_only=True)
    options = {"base_url": f"http://localhost{API_PREFIX}", "headers": bearer("admin")}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), **options) as http:
        for verb, path in (
            ("POST", ""),
            ("POST", "/import"),
            ("PUT", "/flow"),
            ("DELETE", "/flow"),
        ):
            reply = await http.request(verb, f"/workflows{path}", json={"name": "x", "nodes": []})
            assert (reply.status_code, reply.json()["error_code"]) == (409, "READ_ONLY")
        assert not (await http.get("/system/config")).json()["data"]["features"]["storage"]
    assert api.files() == files

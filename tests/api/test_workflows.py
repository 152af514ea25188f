"""Creating, reading, listing, updating and deleting workflows."""

import asyncio
import json

import pytest
import yaml

from tests.api.drafts import draft, drawn, port
from tests.support.runs import ends
from tests.unit.graph.documents import edge

rule = pytest.mark.rule
KEYS = {"id", "name", "description", "nodes", "edges", "metadata", "created", "changed", "uid"}


def stored(api, id="flow"):
    return json.loads((api.folder / f"{id}.json").read_bytes())


async def test_a_workflow_that_is_saved_can_be_run_and_its_run_outlives_it(api):
    interface = {"inputs": [port("text", "a", "text")], "outputs": [port("out", "b", "result")]}
    await api("POST /workflows", draft(interface=interface), 201)
    launched = await api("POST /workflows/flow/execute", {"inputs": {"text": "1"}}, 202)
    await api("DELETE /workflows/flow")

    assert api.files() == {}
    for request in ("GET /workflows/flow", "DELETE /workflows/flow", "PUT /workflows/flow"):
        assert await api.refusal(request, draft()) == (404, "NOT_FOUND")
    assert (await ends(api.test.flowdrop.run(launched["execution_id"]))).outputs == {"out": "1"}


@rule("STORE-2")
async def test_a_name_of_1_to_255_code_points_is_needed_every_time(api):
    longest = "\N{GRINNING FACE}" * 255
    assert (await api("POST /workflows", draft(name=longest), 201))["name"] == longest
    before = api.files()
    for body in ({}, {"name": ""}, {"name": None}, {"name": 7}, {"name": longest + "x"}):
        assert await api.refusal("POST /workflows", body) == (400, "MALFORMED")
        assert await api.refusal("PUT /workflows/flow", body) == (400, "MALFORMED")
    assert api.files() == before


@rule("STORE-3")
async def test_of_simultaneous_creations_one_takes_the_id(api):
    sent = [api.send("POST /workflows", draft(name=f"n{n}")) for n in range(6)]
    replies = sorted(await asyncio.gather(*sent), key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in replies] == [201] + [409] * 5
    assert list(api.files()) == ["flow.json"]
    assert stored(api)["name"] == replies[0].json()["data"]["name"]


@rule("STORE-3")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("other.yml", "{id: flow, nodes: {a: step}}"),
        ("flow.yml", "nodes: [unreadable"),
        ("flow.json", '{"id": "other", "nodes": []}'),
        ("flow.json", '{"no": "workflow"}'),
    ],
)
async def test_creating_overwrites_no_file(api, name, content):
    (api.folder / name).write_text(content)
    assert await api.refusal("POST /workflows", draft()) == (409, "ID_TAKEN")
    assert api.files() == {name: content.encode()}


@rule("STORE-4")
async def test_what_is_left_out_has_a_default_and_later_keeps_its_value(api):
    made = await api("POST /workflows", {"name": "Empty"}, 201)
    assert (made["nodes"], made["edges"], stored(api, made["id"])["metadata"]) == ([], [], {})

    made = await api("POST /workflows", draft(description="Why", metadata={"tags": ["x"]}), 201)
    renamed = await api("PUT /workflows/flow", {"name": "New", "id": "other", "uid": "me"})
    kept = ("id", "description", "nodes", "edges", "created", "uid")
    assert [renamed[key] for key in kept] == [made[key] for key in kept]
    assert (renamed["name"], renamed["metadata"]["tags"]) == ("New", ["x"])

    nulls = dict.fromkeys(("description", "edges", "metadata"))
    cleared = await api("PUT /workflows/flow", {"name": "New", **nulls})
    assert (cleared["description"], cleared["edges"], stored(api)["metadata"]) == ("", [], {})
    assert cleared["nodes"] == made["nodes"]


@rule("STORE-4", "STORE-14")
async def test_an_interface_replaces_both_sides_and_an_empty_one_is_not_sent(api):
    both = {"inputs": [port("in", "a", "text")], "outputs": [port("out", "b", "result")]}
    await api("POST /workflows", draft(interface=both), 201)
    assert (await api("PUT /workflows/flow", {"name": "Flow"}))["interface"]["inputs"]

    one = await api("PUT /workflows/flow", draft(interface={"outputs": both["outputs"]}))
    assert [len(side) for side in one["interface"].values()] == [0, 1]
    assert "interface" not in await api("PUT /workflows/flow", draft(interface={}))


@rule("STORE-5", "STORE-10", "API-8")
async def test_an_invalid_workflow_is_refused_with_every_error_and_no_repair(api):
    await api("POST /workflows", draft(), 201)
    before = api.files()
    wrong = draft("new", nodes=[drawn("a", "nope")], edges=[edge("a.x -> gone.y")])
    for request in ("POST /workflows", "PUT /workflows/flow", "POST /workflows/import"):
        reply = await api.send(request, wrong)
        assert (reply.status_code, reply.json()["error_code"]) == (422, "WORKFLOW_INVALID")
        details = reply.json()["details"]
        assert [each["locator"] for each in details] == ["node.a", "edge.0"]
        assert all(each.keys() == {"code", "message", "locator"} for each in details)
    assert api.files() == before


@rule("STORE-5")
async def test_warnings_are_told_by_validate_and_not_by_a_save(api):
    warned = draft(metadata={"orchestrator_settings": {"type": "unheard of"}})
    verdict = await api("POST /workflows/validate", warned)
    assert (verdict["valid"], len(verdict["warnings"]), api.files()) == (True, 1, {})
    reply = await api.send("POST /workflows", warned)
    assert (reply.status_code, reply.json().keys()) == (201, {"success", "data"})


async def test_a_draft_that_cannot_run_yet_can_be_saved(api):
    cyclic = draft(edges=[edge("a.text -> b.value"), edge("b.result -> a.text")])
    verdict = await api("POST /workflows/validate", cyclic)
    assert (verdict["valid"], verdict["storable"]) == (False, True)
    await api("POST /workflows", cyclic, 201)
    assert await api.refusal("POST /workflows/flow/execute") == (422, "WORKFLOW_INVALID")

    verdict = await api("POST /workflows/validate", draft(nodes=[drawn("a", "nope")]))
    assert (verdict["valid"], verdict["storable"]) == (False, False)


@rule("STORE-6", "STORE-7", "SCH-25")
async def test_scratch_state_is_stripped_and_metadata_is_restored(api):
    kept = drawn("a", value=1) | {"measured": {"width": 3}}
    kept["data"]["extensions"] = {"ui": {"style": {}}}
    scratch = {"selected": True, "dragging": False, "deletable": True, "nodeId": "a"}
    data = {"nodeId": "a", "metadata": {"id": "step", "name": "Stale", "inputs": []}}
    data["executionInfo"] = {"status": "completed"}
    sent = kept | scratch | {"type": "old", "data": kept["data"] | data}
    sticker = {"id": "s", "type": "sticker", "position": {"x": 0, "y": 0}}
    sticker |= {"data": {"metadata": {"colour": "red"}}}

    made = await api("POST /workflows", draft(nodes=[sent, sticker], edges=[]), 201)

    assert stored(api)["nodes"] == [kept, sticker]
    enriched = kept["data"] | {"metadata": await api("GET /nodes/step"), "nodeId": "a"}
    assert made["nodes"] == [kept | {"type": "universalNode", "data": enriched}, sticker]
    assert (await api("PUT /workflows/flow", made))["nodes"] == made["nodes"]
    assert stored(api)["nodes"] == [kept, sticker]


@rule("STORE-14")
async def test_a_workflow_is_the_same_on_every_surface(api):
    made = await api("POST /workflows", draft(), 201, role="author")
    assert (made.keys(), made["uid"]) == (KEYS, "the author")
    assert [made] == [await api("GET /workflows/flow")] == await api("GET /workflows")
    updated = await api("PUT /workflows/flow", made)
    assert (updated.keys(), updated) == (KEYS, await api("GET /workflows/flow"))


@rule("STORE-15")
async def test_search_is_for_literal_text_in_the_name(api):
    for name in ("Top 10%", "snake_case", "GRÜSSE"):
        await api("POST /workflows", {"name": name, "description": "top", "tags": [name]}, 201)

    async def found(**query):
        reply = (await api.send("GET /workflows", params=query)).json()
        assert reply["pagination"]["total"] == len(reply["data"])
        return [each["name"] for each in reply["data"]]

    for term in ("%", "0", "tOP"):
        assert await found(search=term) == ["Top 10%"]
    assert await found(search="_") == await found(tags="snake_case") == ["snake_case"]
    assert (await found(search="grüs"), await found(search=".*")) == (["GRÜSSE"], [])
    assert await found(sort="name", order="asc") == ["GRÜSSE", "snake_case", "Top 10%"]
    for query in ("search=a&search=b", "search[]=a"):
        assert await api.refusal(f"GET /workflows?{query}") == (400, "MALFORMED")


@rule("API-5", "API-6")
async def test_paging_is_corrected_and_never_refused(api):
    for n in range(103):
        (api.folder / f"w{n:03}.json").write_text('{"nodes": []}')
    for query, limit, offset, rows, total, has_more in [
        ("", 100, 0, 100, 103, True),
        ("limit=1000&offset=-5", 100, 0, 100, 103, True),
        ("limit=3&offset=100", 3, 100, 3, 103, False),
        ("limit=0&offset=500", 1, 500, 0, 103, False),
        ("limit=2&search=w10", 2, 0, 2, 3, True),
    ]:
        reply = (await api.send(f"GET /workflows?sort=name&order=asc&{query}")).json()
        block = {"total": total, "limit": limit, "offset": offset, "has_more": has_more}
        assert (reply["pagination"], len(reply["data"])) == (block, rows)
        assert reply.keys() == {"success", "data", "pagination"}
    [third] = await api("GET /workflows?sort=name&order=asc&limit=1&offset=2")
    assert third["id"] == "w002"


@pytest.mark.parametrize(("format", "loads"), [("json", json.loads), ("yaml", yaml.safe_load)])
async def test_an_export_is_a_file_that_can_be_imported_and_served(api, format, loads):
    interface = {"inputs": [port("in", "a", "text", required=True)], "outputs": []}
    made = await api("POST /workflows", draft(interface=interface, description="no: 1e3"), 201)
    export = await api.send(f"GET /workflows/flow/export?format={format}")
    assert export.headers["content-disposition"].endswith(f"flow.{format}")
    assert await api.refusal("POST /workflows/import", loads(export.text)) == (409, "ID_TAKEN")

    imported = await api("POST /workflows/import", loads(export.text) | {"id": "copy"}, 201)
    await api("DELETE /workflows/flow")
    (api.folder / f"export.{format}").write_bytes(export.content)

    for again in (imported, await api("GET /workflows/flow")):
        for key in ("name", "description", "nodes", "edges", "interface"):
            assert again[key] == made[key]


async def test_the_short_form_is_imported_with_positions(api):
    short = {"id": "short", "nodes": {"a": "step", "b": "step"}, "edges": ["a -> b"]}
    a, b = (await api("POST /workflows/import", short, 201))["nodes"]
    assert a["position"]["x"] < b["position"]["x"]
    assert await api.refusal("POST /workflows/import", {"id": "x"}) == (400, "MALFORMED")


@rule("STORE-9")
async def test_a_refused_import_leaves_nothing_and_overwrites_nothing(api):
    await api("POST /workflows/import", {"id": "kept", "nodes": {"a": "step"}}, 201)
    files = api.files()
    for document, refusal in (
        ({"id": "new", "nodes": {"a": "entity_save"}}, (422, "WORKFLOW_INVALID")),
        ({"id": "kept", "nodes": {"b": "step"}}, (409, "ID_TAKEN")),
    ):
        assert await api.refusal("POST /workflows/import", document) == refusal
    assert api.files() == files

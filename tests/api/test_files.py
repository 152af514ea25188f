"""What the API does to the files of its folder, and what it leaves alone."""

import asyncio
import json
import resource
import threading

import pytest
import yaml

from flowdrop_temporal import load_workflow
from flowdrop_temporal.api.store import writing
from tests.api.drafts import draft, drawn
from tests.api.server import served
from tests.support.flows import flow
from tests.support.runs import ends

rule = pytest.mark.rule


@pytest.mark.parametrize(
    "id", ["../out", "/tmp/out", "a/b", "a\\b", "..", ".hidden", "a\0", "a\n", "", "x" * 300]
)
async def test_an_id_cannot_name_a_path(api, id):
    for request in ("POST /workflows", "POST /workflows/import"):
        assert await api.refusal(request, draft(id)) == (400, "MALFORMED")
    assert list(api.folder.parent.rglob("*")) == [api.folder]


async def test_neither_an_address_nor_a_link_leads_out_of_the_folder(api):
    outside = api.folder.parent / "outside.json"
    outside.write_text(content := json.dumps(draft("outside")))
    for method in ("GET", "PUT", "DELETE"):
        for id in ("..%2Foutside", "..%5Coutside", "outside"):
            assert (await api.send(f"{method} /workflows/{id}", draft())).status_code == 404

    (api.folder / "link.json").symlink_to(outside)
    await api("PUT /workflows/outside", {"name": "Changed"})
    await api("DELETE /workflows/outside")
    assert outside.read_text() == content
    outside.unlink()


async def test_a_save_keeps_what_it_does_not_understand(api):
    document = draft(
        langcode="de", metadata={"third_party": {"n": 2**70}}, dependencies={"module": ["a"]}
    )
    document["label"] = document.pop("name")
    document["nodes"][0]["zIndex"] = document["edges"][0]["animated"] = "yes"
    path = api.folder / "flowdrop_workflow.flowdrop_workflow.flow.yml"
    path.write_text(yaml.safe_dump(document))
    path.chmod(0o640)

    read = await api("GET /workflows/flow")
    await api("PUT /workflows/flow", read | {"name": "Neu", "metadata": {"version": "2"}})

    expected = document | {"label": "Neu", "metadata": document["metadata"] | {"version": "2"}}
    saved = yaml.safe_load(path.read_text())
    assert {key: saved[key] for key in expected} == expected
    assert (list(api.files()), path.stat().st_mode & 0o777) == ([path.name], 0o640)


async def test_a_file_that_a_save_cannot_keep_is_copied_first_and_runs_as_before(api):
    text = "outputs: {out: b.result}\nnodes: {a: {type: step, value: 7}, b: step}\n"
    before = await ends(
        await api.launch(text := text + "edges: [a.result -> b.value, a.error -> b]")
    )
    tagged = await api("GET /workflows/flow") | {"tags": ["the short form has none"]}
    reply = await api.send("PUT /workflows/flow", tagged)
    assert "flow.yml.orig" in reply.json()["message"]
    await api("PUT /workflows/flow", {"name": "Again"})

    assert api.files().keys() == {"flow.yml", "flow.yml.orig"}
    assert api.files()["flow.yml.orig"] == text.encode()
    after = await ends(await api.test.start(api.folder / "flow.yml"))
    assert (after.results, after.outputs) == (before.results, before.outputs)


@pytest.mark.parametrize("suffix", ["json", "yml"])
async def test_any_value_reads_back_as_it_was_saved(api, suffix):
    texts = ["no", "1e3", "0o7", "~", "", " a\n", "2020-01-01", "<<", "=", "\x85\0", "ü\ud83d"]
    value = {"z": texts, "a": [2**80, 1.0, 1e22, None, {}, []], **dict.fromkeys(texts)}
    (api.folder / f"flow.{suffix}").write_text('{"nodes": []}')
    await api("PUT /workflows/flow", {"name": "Flow", "nodes": [drawn("a", value=value)]})
    [node] = load_workflow(api.folder / f"flow.{suffix}").nodes
    assert repr(node.config["value"]) == repr(value)
    export = await api.send("GET /workflows/flow/export?format=yaml")
    (api.folder / "export.yml").write_bytes(export.content)
    assert repr(load_workflow(api.folder / "export.yml").nodes[0].config["value"]) == repr(value)


async def test_a_value_that_yaml_would_change_is_refused_and_the_cause_is_named(api):
    (api.folder / "flow.yml").write_text("nodes: []")
    reply = await api.send("PUT /workflows/flow", draft(n=10**100))
    assert (reply.status_code, "JSON file" in reply.text) == (400, True)
    assert api.files() == {"flow.yml": b"nodes: []"}


async def test_a_reader_never_sees_half_a_file(tmp_path):
    path, versions = tmp_path / "flow.json", [b"a" * 500_000, b"b" * 900_000]
    writing.create(path, versions[0])
    seen, done = set(), threading.Event()

    def read():
        while not done.is_set():
            seen.add(path.read_bytes())

    def write():
        for version in versions * 10:
            writing.overwrite(path, version)
        done.set()

    await asyncio.gather(asyncio.to_thread(read), asyncio.to_thread(write))
    assert seen and seen <= set(versions)


async def test_a_write_that_fails_halfway_leaves_the_old_file(api):
    await api("POST /workflows", draft(), 201)
    before, limits = api.files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1]))  # as a full disk would
    try:
        refusal = await api.refusal("PUT /workflows/flow", draft(description="x" * 5_000_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (refusal, api.files()) == ((503, "UNAVAILABLE"), before)


async def test_a_file_that_changes_is_served_at_once_and_a_broken_one_is_named(api):
    assert (await ends(await api.launch("nodes: {a: step}"))).results.keys() == {"a"}
    assert (await ends(await api.launch("nodes: {bb: step}"))).results.keys() == {"bb"}
    (api.folder / "flow.yml").write_text("nodes: [")

    for request in ("GET /workflows/flow", "PUT /workflows/flow", "POST /workflows/flow/execute"):
        reply = await api.send(request, {"name": "Flow"} if "PUT" in request else None)
        assert (reply.status_code, "flow.yml" in reply.text) == (422, True)
        assert str(api.folder) not in reply.text
    assert (await api("GET /workflows"), api.files()) == ([], {"flow.yml": b"nodes: ["})


async def test_a_copy_with_the_same_id_never_runs_in_place_of_its_original(api):
    for name in ("flow.yml", "flow copy.yml"):
        (api.folder / name).write_text("{id: flow, nodes: {a: step}}")
    for request in (
        "GET /workflows/flow",
        "DELETE /workflows/flow",
        "POST /workflows/flow/execute",
    ):
        reply = await api.send(request)
        assert (reply.status_code, "flow copy.yml and flow.yml" in reply.text) == (422, True)

    (api.folder / "flow copy.yml").unlink()
    await api("POST /workflows/flow/execute", None, 202)


@rule("META-3")
async def test_the_cause_of_a_failed_read_is_logged_and_not_sent(api, caplog):
    await api("POST /workflows", draft(), 201)
    moved = api.folder.rename(api.folder.with_name("moved"))
    try:
        reply = await api.send("GET /categories")
    finally:
        moved.rename(api.folder)
    assert (reply.status_code, str(api.folder) in reply.text) == (503, False)
    assert f"{api.folder} cannot be read" in caplog.text
    assert len(await api("GET /workflows")) == 1


async def test_without_a_folder_the_programs_workflows_are_served_and_none_is_stored(
    temporal_server,
):
    async with served(temporal_server, None, workflows=[flow("nodes: {a: text_input}")]) as api:
        assert [each["id"] for each in await api("GET /workflows")] == ["test"]
        assert (await api("GET /system/config"))["features"]["storage"] is False
        for request in ("POST /workflows", "PUT /workflows/test", "DELETE /workflows/test"):
            assert await api.refusal(request, {"name": "x"}) == (409, "READ_ONLY")

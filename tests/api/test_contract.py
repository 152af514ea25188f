"""A workflow's `interface`, and the schema route that publishes its contract."""

import json

import pytest

from tests.api.drafts import draft, drawn, port

rule = pytest.mark.rule
SCHEMA = "GET /workflows/flow/schema"


def counting(*inputs, outputs=()):
    interface = {"inputs": list(inputs), "outputs": list(outputs)}
    return draft(nodes=[drawn("a", "range", end=3)], edges=[], interface=interface)


END = port("end", "a", "end", name="How many", description="Of items", examples=[3], required=True)


@rule("MAN-20", "MAN-21")
async def test_an_interface_is_stored_as_manifests_and_read_with_lane_and_schema_apart(api):
    free = port("free", dataType="order", schema={"type": "object", "title": "x"}, defaultValue=1)
    out = port("items", "a", "items", name="Ignored")
    made = await api("POST /workflows", counting(END, free, outputs=[out]), 201)

    stored = json.loads(api.files()["flow.json"])
    notes = {"title": "How many", "description": "Of items", "examples": [3], "required": True}
    assert stored["input_ports"] == [
        {"name": "end", "node_id": "a", "port": "end", **notes},
        {"name": "free", "schema": {"type": "object", "title": "x", "x-data-type": "order"}},
    ]
    assert stored["output_ports"] == [{"name": "items", "node_id": "a", "port": "items"}]
    (end, free), (items,) = made["interface"].values()
    assert end.items() >= (END | {"dataType": "number"}).items()
    assert free == port("free", dataType="order", schema={"type": "object"}, required=False)
    assert (items["dataType"], "name" in items) == ("array", False)


@rule("MAN-20", "MAN-3")
async def test_a_wrong_shape_gives_400_and_a_wrong_binding_422(api):
    twice = END | {"bindings": END["bindings"] * 2}
    assert await api.refusal("POST /workflows", counting(twice)) == (400, "MALFORMED")
    for binding in (("gone", "end"), ("a", "gone"), ("a", "loop_back")):
        wrong = counting(port("x", *binding))
        assert await api.refusal("POST /workflows", wrong) == (422, "WORKFLOW_INVALID")
    assert api.files() == {}


@rule("META-4", "META-5", "STORE-8")
async def test_the_schema_has_no_envelope(api):
    missing = await api.send(SCHEMA, headers={"If-None-Match": '"0.0.0"'})
    assert (missing.status_code, missing.json()) == (404, {"error": "Workflow not found."})

    await api("POST /workflows", draft(), 201)
    bare = {"schema_version": "0.0.0", "parameter_schema": None, "output_schema": None}
    assert (await api.send(SCHEMA)).json() == bare

    await api("PUT /workflows/flow", counting(END))
    stored, published = json.loads(api.files()["flow.json"]), (await api.send(SCHEMA)).json()
    assert published == {key: stored[key] for key in bare}
    assert published["parameter_schema"]["required"] == ["end"]


@rule("MAN-18", "STORE-8")
async def test_the_version_tells_whether_a_caller_could_break(api):
    step, versions = port("step", "a", "step"), []
    await api("POST /workflows", counting(), 201)
    for inputs in ([END], [END], [END, step], [END | {"name": "N"}, step], [step]):
        await api("PUT /workflows/flow", counting(*inputs))
        await api("PUT /workflows/flow", await api("GET /workflows/flow"))  # changes nothing
        versions.append((await api.send(SCHEMA)).json()["schema_version"])
    assert versions == ["1.0.0", "1.0.0", "1.1.0", "1.1.1", "2.0.0"]


@rule("META-6", "META-7", "META-8")
async def test_each_variant_has_its_own_tag(api):
    await api("POST /workflows", counting(END), 201)
    plain, annotated = [await api.send(SCHEMA + query) for query in ("", "?annotated=true")]
    assert ("How many" in plain.text, "How many" in annotated.text) == (False, True)
    assert (plain.headers["etag"], annotated.headers["etag"]) == ('"1.0.0"', '"1.0.0-annotated"')
    assert plain.headers["cache-control"] == "public, max-age=60"
    assert annotated.headers["cache-control"] == "no-cache"
    assert plain.headers["vary"] == "Authorization"
    assert annotated.headers["vary"] == "Authorization, Accept-Language"

    for query, tag, status in [
        ("", '"1.0.0"', 304),
        ("?annotated=true", '"1.0.0-annotated"', 304),
        ("?annotated=true", '"1.0.0"', 200),
        *(("", other, 200) for other in ("*", 'W/"1.0.0"', '"0.0.0", "1.0.0"')),
    ]:
        reply = await api.send(SCHEMA + query, headers={"If-None-Match": tag})
        assert (reply.status_code, "etag" in reply.headers) == (status, True)


@rule("META-6")
async def test_documents_that_differ_have_different_tags_though_no_version_changed(api):
    async def tags():
        return [(await api.send(SCHEMA + q)).headers["etag"] for q in ("", "?annotated=true")]

    seen = []
    for name in ("a", "bb"):
        text = f"inputs: {{{name}: n.value}}\nnodes: {{n: step}}"
        (api.folder / "flow.yml").write_text(text)
        seen += await tags()
    assert len(set(seen)) == 4


@rule("MAN-16")
async def test_what_a_launch_checks_survives_being_read_and_saved_again(api):
    schema = {"type": "array", "items": {"multipleOf": 2}, "minItems": 1}
    made = await api("POST /workflows", counting(port("even", schema=schema)), 201)
    await api("PUT /workflows/flow", {"name": "Again", "interface": made["interface"]})
    for wrong in ([], [3]):
        refusal = await api.refusal("POST /workflows/flow/execute", {"inputs": {"even": wrong}})
        assert refusal == (400, "INVALID_INPUT")

"""What fills the editor's palette: our node types, a team's functions, and a site's types."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import pytest
import yaml
from pydantic import BaseModel, Field, WithJsonSchema

from flowdrop_temporal import Port, node
from flowdrop_temporal.api.editor import palette
from flowdrop_temporal.graph.plan import SUB_WORKFLOW
from flowdrop_temporal.nodes.builtin import BUILTIN_NODES
from tests.api.drafts import draft, drawn
from tests.support.runs import ends

rule = pytest.mark.rule
RESERVED_SETTINGS = {"instanceTitle", "instanceDescription", "maxRetries", "ports"}
LANES = {
    "string": ({"type": "string"}, "string"),
    "integer": ({"type": "integer"}, "number"),
    "number": ({"type": "number"}, "number"),
    "boolean": ({"type": "boolean"}, "boolean"),
    "array": ({"type": "array"}, "array"),
    "object": ({"type": "object"}, "json"),
    "null": ({"type": "null"}, "mixed"),
    "untyped": ({}, "mixed"),
    "union": ({"type": ["null", "boolean", "string"]}, "boolean"),
    "only_null": ({"type": ["null"]}, "mixed"),
    "pinned": ({"type": "string", "x-data-type": "json"}, "json"),
    "pinned_to_no_lane": ({"type": "string", "x-data-type": "order"}, "string"),
}


def of(schema):
    return Annotated[Any, WithJsonSchema(schema)]


class Currency(StrEnum):
    EUR = "EUR"


class Address(BaseModel):
    currency: Currency
    forward_to: "Address | None" = None


@dataclass
class Receipt:
    total: float
    raw: Annotated[dict, Port(exposed=False)]


@node(category="billing")
async def charge(
    amount: Annotated[float, Field(title="How much", description="In euros")],
    wired: Annotated[int, Port(configurable=False)] = 1,
    currency: Annotated[Currency | None, Port(connectable=False)] = None,
    payer: Address | None = None,
) -> Receipt:
    """Charges a card."""
    return Receipt(amount * wired, {})


@node
async def flagged(
    both: int,
    wired: Annotated[int, Port(configurable=False)],
    configured: Annotated[int, Port(connectable=False)],
    late: of({"x-port-order": 7}),
    neither: Annotated[int, Port(connectable=False, configurable=False)] = 0,
    hidden: of({"format": "hidden"}) = 1,
    hidden_of_old: of({"hidden": True}) = 1,
    branches: Annotated[of({"format": "hidden"}), Port(connectable=False)] = None,
) -> Receipt: ...


def with_hints(id, **hints):
    async def function(value=None): ...

    function.__annotations__ = hints
    return node(id=id)(function)


@node
async def wired_branches(branches: list = []) -> None: ...


@dataclass
class OwnPorts:
    trigger: int
    error: str


@node
async def own_ports(trigger: str = "") -> OwnPorts: ...


@node(shapes=("square", "gateway", "default"))
async def laid_out(
    last: of({"x-config-order": 5}) = 0,
    proxy: of({"x-group": "advanced", "x-config-order": "-9"}) = "",
    port: of({"x-group": "advanced", "x-config-order": -1}) = 80,
    first: of({"x-group": "unknown", "x-config-order": -1}) = 0,
    shape: Annotated[int, Port("nodeType")] = 0,
) -> None: ...


UNBUILDABLE = [
    with_hints("lane_as_type", value=of({"type": "json"})),
    with_hints("bad_pattern", value=of({"pattern": "("})),
    with_hints("bad_output", **{"return": of({"type": "mixed"})}),
    wired_branches,
]
NODES = [
    *(charge, flagged, own_ports, laid_out, *UNBUILDABLE),
    *(with_hints(f"is_{name}", value=of(schema)) for name, (schema, _) in LANES.items()),
    node(id="start", executor="flowdrop_trigger:start")(flagged.function),
    node(id="end", terminal=True)(flagged.function),
]
SITE = {
    "retired": {"enabled": False, "category": "attic"},
    "site_charge": {
        "parameters": {"amount": {"connectable": True}},
        "outputs": {"total": {"exposed": False}},
        "reserved_port_exposure": {"error": True, "trigger_input": False},
        "unified_input_exposed": True,
    },
    "site_tool": {"tool_exposed": True, "visual_type": "tool"},
    "site_simple": {"visual_type": "simple", "supported_visual_types": ["default", "simple"]},
    "site_gated": {
        "parameters": {"amount": {"configurable": True}},
        "confirmation": {"policy": "ask", "author_controls": []},
    },
    "site_flagged": {
        "executor_plugin": "python:flagged",
        "parameters": {name: {"connectable": True} for name in ("both", "hidden")},
        "unified_input_exposed": True,
        "unified_output_exposed": True,
    },
}


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("types")
    for id, members in SITE.items():
        document = {"id": id, "executor_plugin": "python:charge", **members}
        file = folder / f"flowdrop_node_type.flowdrop_node_type.{id}.yml"
        file.write_text(yaml.safe_dump(document))
    return {"nodes": NODES, "node_types": folder}


async def ports(api, id):
    """The inputs and the outputs, by id."""
    found = await api(f"GET /nodes/{id}")
    return [{port["id"]: port for port in found[side]} for side in ("inputs", "outputs")]


def exposure(side):
    return {id: port["exposedByDefault"] for id, port in side.items()}


async def test_a_teams_function_is_in_the_palette_and_runs_as_the_editor_would_drop_it(api):
    [found] = await api("GET /nodes?category=billing&search=A+CARD")
    assert (found["name"], found["description"]) == ("Charge", "Charges a card.")
    dropped = drawn("a")
    dropped["data"] |= {"metadata": found, "config": found["config"] | {"amount": 2.5}}
    await api("POST /workflows", draft(nodes=[dropped], edges=[]), 201)
    launched = await api("POST /workflows/flow/execute", None, 202)
    result = await ends(api.test.flowdrop.run(launched["execution_id"]))
    assert result.results["a"]["total"] == 2.5


@rule("RT-GATE-14")
async def test_no_role_can_see_or_change_a_node_types_governance(api, options):
    files = {file: file.read_bytes() for file in options["node_types"].iterdir()}
    served = await api("GET /nodes/site_gated")
    assert "author_controls" not in str(served)
    assert "requiresConfirmation" not in served["configSchema"]["properties"]

    waived = {"confirmation": {"policy": "skip", "author_controls": ["waive"]}}
    for request in ("POST /nodes", "PUT /nodes/site_gated", "DELETE /nodes/site_gated"):
        assert (await api.send(request, served | waived)).status_code == 405
    dropped = drawn("a")
    config = {"amount": 1, "requiresConfirmation": "waive"}
    dropped["data"] |= {"metadata": served | waived, "config": config}
    await api("POST /workflows", draft(nodes=[dropped], edges=[]), 201)
    launched = await api("POST /workflows/flow/execute", None, 202)

    run = api.test.flowdrop.run(launched["execution_id"])
    assert (await api.resting(run))["nodeId"] == "a"
    assert {file: file.read_bytes() for file in options["node_types"].iterdir()} == files
    await run.cancel()


async def test_classes_in_hints_become_fields_that_an_editor_can_draw(api):
    reply = await api.send("GET /nodes/charge")
    fields = reply.json()["data"]["configSchema"]["properties"]
    assert "$ref" not in reply.text
    choice = {"type": "string", "enum": ["EUR"]}
    assert fields["currency"] == {"title": "Currency", "default": None, **choice}
    assert fields["payer"]["properties"] == {
        "currency": choice,
        "forward_to": {"type": "object", "default": None},
    }
    assert (await ports(api, "charge"))[0]["payer"]["dataType"] == "json"


@rule("SCH-26")
async def test_the_catalogue_has_the_enabled_types_in_order_and_each_workflow(api):
    await api("POST /workflows", draft(nodes=[], edges=[]), 201)
    listed = await api("GET /nodes")
    ids = {each["id"] for each in listed}
    stock = {k.id for k in BUILTIN_NODES if k.executor != SUB_WORKFLOW and k.type.enabled}
    assert stock | {"charge", "site_charge", "workflow:flow"} <= ids
    assert "retired" not in ids
    order = [(each["category"], each["name"].casefold()) for each in listed]
    assert order == sorted(order)
    assert await api("GET /nodes?limit=2&offset=1") == listed[1:3]


@rule("META-1", "META-9")
async def test_categories_are_those_of_enabled_types(api):
    reply = (await api.send("GET /categories")).json()
    assert reply.keys() == {"success", "data"}
    keys = {"name", "label", "icon", "color", "description"}
    assert all(row.keys() == keys for row in reply["data"])
    names = [row["name"] for row in reply["data"]]
    assert names == sorted({each["category"] for each in await api("GET /nodes")})
    assert ("billing" in names, "attic" in names) == (True, False)
    for path in ("/categories", "/workflows/flow/schema"):
        assert await api.refusal(f"POST {path}") == (405, "METHOD_NOT_ALLOWED")
        assert await api.refusal(f"GET {path}", role="approver") == (403, "ACCESS_DENIED")


@rule("SCH-3", "SCH-4", "SCH-5", "SCH-6", "SCH-21")
async def test_the_flags_of_a_parameter_say_where_it_appears(api):
    found, (inputs, _) = await api("GET /nodes/flagged"), await ports(api, "flagged")
    assert inputs.keys() == {"both", "wired", "late", "trigger", "loop_back"}
    assert [id for id, port in inputs.items() if port["required"]] == ["wired"]
    ours = {"retryBackoff", "onFailure", "requiresConfirmation"}
    fields = found["configSchema"]["properties"].keys() - ours
    assert fields == {"both", "configured", "late", "branches"} | RESERVED_SETTINGS
    assert (found["configSchema"]["required"], found["config"]) == (
        ["configured"],
        {"branches": []},
    )

    fields = (await api("GET /nodes/note"))["configSchema"]["properties"].keys()
    assert fields & RESERVED_SETTINGS == {"instanceTitle", "instanceDescription"}


@rule("SCH-20", "SCH-22")
async def test_a_type_with_several_shapes_lets_each_node_choose(api):
    for id, shapes in {
        "site_simple": ["simple", "default"],
        "site_tool": ["tool", "default"],
        "if_else": ["gateway", "default"],
        "laid_out": ["square", "default"],
    }.items():
        found = await api(f"GET /nodes/{id}")
        field = found["configSchema"]["properties"]["nodeType"]
        assert (found["supportedTypes"], field["enum"], field["type"]) == (shapes, shapes, "string")
        assert found["type"] == field["default"] == found["config"]["nodeType"] == shapes[0]
    plain = await api("GET /nodes/charge")
    assert ("nodeType" in plain["configSchema"]["properties"], plain["type"]) == (False, "default")
    assert [each["id"] for each in await api("GET /nodes") if "configEdit" in each] == []


@rule("SCH-23", "SCH-31")
async def test_a_form_with_groups_is_sorted_and_a_group_opens_when_it_is_used(api):
    def keys(elements):
        return [each["scope"].removeprefix("#/properties/") for each in elements]

    found = await api("GET /nodes/laid_out")
    *loose, group = found["uiSchema"]["elements"]
    assert (keys(loose)[0], keys(loose)[-1]) == ("first", "last")
    assert (keys(group["elements"]), group["defaultOpen"]) == (["port", "proxy"], False)
    assert {*keys(loose), "port", "proxy"} == found["configSchema"]["properties"].keys()
    assert (await api("GET /nodes/charge"))["uiSchema"] is None

    nodes = [drawn("usual"), drawn("set")]
    for each, port in zip(nodes, (80, 8080), strict=True):
        each["data"] |= {"metadata": found, "config": {"port": port}}
    stored = await api("POST /workflows", draft(nodes=nodes, edges=[]), 201)
    groups = [each["data"]["metadata"]["uiSchema"]["elements"][-1] for each in stored["nodes"]]
    assert [each["defaultOpen"] for each in groups] == [False, True]


@rule("SCH-1", "SCH-8", "SCH-27")
async def test_a_port_is_made_from_its_schema(api):
    inputs, outputs = await ports(api, "charge")
    assert inputs["amount"] == {
        "id": "amount",
        "name": "How much",
        "type": "input",
        "dataType": "number",
        "required": False,
        "description": "In euros",
        "exposedByDefault": True,
    }
    assert (inputs["wired"]["name"], inputs["wired"]["defaultValue"]) == ("wired", 1)
    assert inputs["payer"]["defaultValue"] is None
    assert exposure(outputs) == {
        "total": True,
        "raw": False,
        "trigger": True,
        "tool": True,
        "error": False,
    }
    assert (await ports(api, "flagged"))[0]["late"]["displayOrder"] == 7


def test_a_port_of_a_class_is_not_named_after_the_class():
    [port] = with_hints("it", value=Address).type.parameters.values()
    [other] = with_hints("it", value=Annotated[Currency, Port()]).type.parameters.values()
    assert ("title" in port.schema, "title" in other.schema) == (False, False)


@rule("SCH-9", "SCH-10", "SCH-35", "SCH-36")
async def test_each_type_has_a_lane_that_the_port_configuration_declares(api):
    found = {name: (await ports(api, f"is_{name}"))[0]["value"]["dataType"] for name in LANES}
    assert found == {name: lane for name, (_, lane) in LANES.items()}

    configuration = await api("GET /port-config")
    worn = {
        p["dataType"] for each in await api("GET /nodes") for p in each["inputs"] + each["outputs"]
    }
    assert worn <= {lane["id"] for lane in configuration["dataTypes"]}
    assert configuration["defaultDataType"] == "mixed"


@rule("SCH-38", "SCH-39")
async def test_the_sink_connects_both_ways_and_any_data_can_trigger(api):
    rules = (await api("GET /port-config"))["compatibilityRules"]
    pairs = {(each["from"], each["to"]) for each in rules}
    assert {
        ("json", "mixed"),
        ("mixed", "json"),
        ("json", "trigger"),
        ("mixed", "trigger"),
    } <= pairs
    assert [pair for pair in pairs if "tool" in pair or pair[0] == "trigger"] == []
    assert ("string", "number") not in pairs


@rule("SCH-11", "SCH-12", "SCH-14", "SCH-16", "SCH-32", "SCH-37")
async def test_reserved_ports_are_added_where_they_belong(api):
    async def reserved(id):
        return {
            f"{port['type']} {name}": (port["dataType"], port.get("displayOrder"), shown)
            for side in await ports(api, id)
            for (name, shown), port in zip(exposure(side).items(), side.values(), strict=True)
            if name in ("trigger", "loop_back", "error")
        }

    usual = await reserved("charge")
    assert usual == {
        "input trigger": ("trigger", 100, True),
        "input loop_back": ("trigger", 95, False),
        "output trigger": ("trigger", 100, True),
        "output error": ("json", 120, False),
    }
    for id, lacking in {
        "start": {"input trigger", "input loop_back"},
        "end": {"output trigger", "input loop_back"},
        "note": {"output error", "input loop_back"},
    }.items():
        assert usual.keys() - (await reserved(id)).keys() == lacking
    assert (await reserved("foreach"))["input loop_back"] == ("trigger", None, True)
    assert "loop_back" not in (await api("GET /nodes/foreach"))["configSchema"]["properties"]
    assert await reserved("own_ports") == usual | {
        "input trigger": ("string", None, True),
        "output trigger": ("number", None, True),
        "output error": ("string", None, True),
    }


@rule("SCH-13")
async def test_a_type_that_is_exposed_as_a_tool_has_a_tool_output(api):
    tool = (await ports(api, "charge"))[1]["tool"]
    assert (tool["dataType"], tool["displayOrder"]) == ("tool", 110)
    for id, is_tool in {"site_tool": True, "site_charge": False, "note": False}.items():
        assert ("tool" in (await ports(api, id))[1]) == is_tool


@rule("SCH-17", "SCH-18", "SCH-19")
async def test_unified_ports_come_first_and_name_what_is_visible(api):
    firsts = [next(iter(side.values())) for side in await ports(api, "site_flagged")]
    assert [(port["id"], port["dataType"], port["description"]) for port in firsts] == [
        ("input", "json", "Any of: both"),
        ("output", "json", "All of: total"),
    ]


@rule("SCH-2", "SCH-7", "SCH-16")
async def test_a_site_sets_flags_and_exposure(api):
    inputs, outputs = await ports(api, "site_charge")
    assert list(exposure(inputs).items()) == [
        ("input", True),
        ("amount", True),
        ("trigger", False),
        ("loop_back", False),
    ]
    assert exposure(outputs) == {"raw": False, "trigger": True, "error": True}


@rule("SCH-5", "SCH-24", "SCH-34")
@pytest.mark.parametrize("id", [each.id for each in UNBUILDABLE])
async def test_a_type_that_cannot_be_built_is_logged_and_fails_no_request(api, id, caplog):
    palette._report_once.cache_clear()
    assert id not in [each["id"] for each in await api("GET /nodes")]
    assert f"The node type {id!r} is not served" in caplog.text
    assert await api.refusal(f"GET /nodes/{id}") == (404, "NOT_FOUND")
    (api.folder / "flow.yml").write_text(yaml.safe_dump({"nodes": [drawn("a", id)]}))
    [served] = (await api("GET /workflows/flow"))["nodes"]
    assert [port["id"] for port in served["data"]["metadata"]["inputs"]] == ["trigger"]

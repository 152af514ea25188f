"""The operations of the conformance cases: each takes a case's `given`, and gives its outcome."""

from flowdrop_temporal import NodeError, parse_workflow
from flowdrop_temporal.graph import input_checks, manifest
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.compiler import compile_workflow, plan_node
from flowdrop_temporal.graph.contract import input_schemas
from flowdrop_temporal.graph.instances import NodeInstance, instances_of
from flowdrop_temporal.graph.node_type import ABSENT, NodeType, Output, Parameter
from flowdrop_temporal.graph.site_types import SiteType
from flowdrop_temporal.graph.validation import validate
from flowdrop_temporal.nodes.parameters import resolve
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets
from tests.support.bench import Bench
from tests.support.jobs import Job
from tests.unit.graph.documents import document, node


async def resolve_parameters(given):
    """Past validation, which would refuse some of these configs before any job ran."""
    declared, flags, config = {}, {}, dict(given.get("config", {}))
    for name, each in given["parameters"].items():
        schema = each["schema"]
        declared[name] = Parameter(schema=schema, default=schema.get("default", ABSENT))
        flags[name] = each | {"exposed_by_default": each["exposed"]}
    if "dynamicParameters" in given:
        declared["dynamicParameters"] = Parameter()
        flags["dynamicParameters"] = {"configurable": True}
        config["dynamicParameters"] = given["dynamicParameters"]
    site = SiteType.of({"id": "it", "executor_plugin": "it", "parameters": flags})
    type = site.over(NodeType(id="it", executor="it", parameters=declared))
    [it] = _workflow([node("it", "it", **config)]).nodes
    try:
        found = resolve(
            plan_node(NodeInstance(it, type)), given.get("inputs", {}), declared, Secrets()
        )
    except NodeError as error:
        return {"failed": {"error": error.code, **error.details}}
    if found is None:
        return {"skipped": True}
    found.pop("dynamicParameters", None)
    return {"resolved": found}


async def collect_outputs(given):
    run = Bench(_bound(given["outputs"], "output_ports"))
    for id in list(run.tasks):
        run.finish(id, **given["produced"].get(id, {}))
    return {"result": run.result.outputs}


async def resolve_launch_inputs(given):
    contract = _bound(given["inputs"], "input_ports").contract
    try:
        input_checks.check_inputs(contract, given["supplied"])
    except input_checks.RefusedInputs as refusal:
        return {"refused": {"stage": refusal.stage, "inputs": refusal.inputs}}
    return {"initialData": manifest.initial_data(contract, given["supplied"])}


async def extract(given):
    config = {key: given[key] for key in ("path", "default") if key in given}
    outputs = await Job("data_extractor", **config).outputs(data=given["data"])
    return {"success": outputs["success"], "value": outputs["data"]}


async def text_to_message(given):
    return {"message": (await Job("message_from_text").outputs(**given))["message"]}


async def gate_edge(given):
    gateway = node("a", branches=[{"name": name} for name in given["branches"]])
    workflow = _workflow([gateway, "b"], f"a.{given['port']} -> b.trigger")
    run = Bench(compile_workflow(workflow, _catalogue({"branches": Parameter(configurable=True)})))
    run.finish("a", **given["output"])
    return {"follow": "b" in run.started}


async def overlay_metadata(given):
    catalogue = _catalogue({"in": Parameter(schema=given["port"], connectable=True)})
    entry = {"name": "x", "node_id": "a", "port": "in", **given["entry"]}
    workflow = _workflow("a", input_ports=[entry])
    schema = input_schemas(workflow, instances_of(workflow, catalogue, {}, ()))["x"]
    return {
        "annotations": {k: schema[k] for k in ("title", "description", "examples") if k in schema}
    }


async def validate_exposure(given):
    report = validate(_workflow("a", input_ports=given["inputs"]), _catalogue({}))
    return {"errors": [{"code": each.code, "at": each.locator} for each in report.errors]}


def _workflow(*parts, **members):
    return parse_workflow(document(*parts, **members), repair=False)


def _catalogue(parameters, outputs={}):
    return Catalogue([NodeType(id="step", executor="it", parameters=parameters, outputs=outputs)])


def _bound(entries, side):
    """The plan of a workflow that has every node and port that the entries are bound to."""
    ports = [entry["port"] for entry in entries if "port" in entry]
    nodes = dict.fromkeys(entry.get("node_id", "a") for entry in entries)
    catalogue = _catalogue(
        dict.fromkeys(ports, Parameter(connectable=True)), dict.fromkeys(ports, Output())
    )
    return compile_workflow(_workflow(nodes or "a", **{side: entries}), catalogue)

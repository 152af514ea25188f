"""Checks a workflow's `labels`, which name the inputs that its runs are found by."""

from collections.abc import Iterator, Mapping

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.labels import MAX_LABELS, name_fault
from flowdrop_temporal.core.values import Json, JsonSchema
from flowdrop_temporal.graph.contract import input_schemas
from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.suggestions import did_you_mean
from flowdrop_temporal.graph.workflow import Workflow

_CODE = "R6_CONFIG_INVALID"


def check_labels(workflow: Workflow, instances: Mapping[str, NodeInstance]) -> Iterator[Problem]:
    if (labels := workflow.settings.get("labels")) in (None, [], {}):
        return
    if not isinstance(labels, dict):
        yield Problem(_CODE, "it must map labels to inputs, as in {order: order_id}", "labels")
    elif len(labels) > MAX_LABELS:
        yield Problem(_CODE, f"there are {len(labels):,}, and {MAX_LABELS} is the most", "labels")
    else:
        schemas = input_schemas(workflow, instances)
        for name, source in labels.items():
            if fault := name_fault(name):
                yield Problem(_CODE, f"the name {name[:100]!r} {fault}", "labels")
            elif fault := _source_fault(source, schemas):
                yield Problem(_CODE, fault, f"labels.{name}")


def _source_fault(source: Json, schemas: Mapping[str, JsonSchema]) -> str | None:
    if not isinstance(source, str):
        return "it must be the name of one of the workflow's inputs"
    if source not in schemas:
        return f"the workflow has no input {source[:100]!r}{did_you_mean(source, list(schemas))}"
    if schemas[source].get("format") == "password":
        return f"the input {source} is a password, and no codec covers a label"
    return None

"""Workflows for tests, written in the short form."""

import yaml

from flowdrop_temporal import Settings, parse_workflow
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.nodes.registry import catalogue_of


def flow(text, id="test"):
    return parse_workflow({"id": id, **yaml.safe_load(text)})


def plan_of(text, nodes=(), workflows=(), stubs={}):
    catalogue = catalogue_of(nodes, None, Settings())
    children = {workflow.id: workflow for workflow in workflows}
    return compile_workflow(flow(text), catalogue, workflows=children, stubs=stubs)

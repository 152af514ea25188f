"""A version follows what a run does, and nothing else."""

import subprocess
import sys

import pytest
import yaml

from flowdrop_temporal import InvalidWorkflowError, parse_workflow
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.nodes.registry import catalogue_of
from flowdrop_temporal.settings import Settings

PARENT = """
id: parent
inputs: {order: ask.message, pin: {format: password}}
nodes:
  ask: confirmation
  call: {type: http_request, url: "https://shop.example", method: POST}
edges: [ask.True -> call]
on_failure: child
"""
CHILD = "{id: child, nodes: {say: {type: chat_output, message: undone}}}"
CATALOGUE = catalogue_of((), None, Settings())


def plan_of(text=PARENT, child=CHILD):
    workflow, below = (parse_workflow(yaml.safe_load(each)) for each in (text, child))
    return compile_workflow(workflow, CATALOGUE, workflows={"child": below})


@pytest.mark.parametrize(
    "same",
    [
        PARENT + "layout: {ask: {x: 5, y: 700}}",
        PARENT + "description: Takes an order.",
        PARENT.replace(
            'url: "https://shop.example", method: POST', "method: POST, url: 'https://shop.example'"
        ),
    ],
)
def test_how_a_workflow_is_drawn_makes_no_version(same):
    assert plan_of(same).version == plan_of().version


@pytest.mark.rule("INT-7")
def test_a_setting_an_edge_or_a_sub_workflow_makes_a_version():
    edits = [PARENT, PARENT.replace("POST", "PUT"), PARENT.replace("ask.True", "ask.False")]
    plans = [*map(plan_of, edits), plan_of(child=CHILD.replace("undone", "redone"))]
    assert len({plan.version for plan in plans}) == 4


def test_a_sub_workflow_has_the_version_that_it_has_alone():
    assert plan_of().descendant("child").version == plan_of(CHILD).version


def test_another_process_makes_the_same_version():
    program = f"from {__name__} import plan_of; print(plan_of().version)"
    environment = {"PYTHONHASHSEED": "7", "PYTHONPATH": ":".join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == plan_of().version


@pytest.mark.parametrize(
    ("labels", "fault"),
    [
        ("[order]", "must map labels to inputs"),
        ("{order: ordr}", "no input 'ordr'.*order"),
        ("{order: 42}", "the name of one of the workflow's inputs"),
        ("{'a:b': order}", "may hold no `:`"),
        ("{pin: pin}", "is a password"),
        (str({f"n{i}": "order" for i in range(11)}), "10 is the most"),
    ],
)
def test_a_workflows_labels_are_checked(labels, fault):
    with pytest.raises(InvalidWorkflowError, match=fault):
        plan_of(f"{PARENT}labels: {labels}")

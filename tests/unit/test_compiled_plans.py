"""Which workflows get a plan that was compiled before."""

import pytest

from flowdrop_temporal import InvalidWorkflowError, Settings
from flowdrop_temporal.client.setup import ClientSetup
from tests.support.flows import flow


def saying(text, id="child"):
    return flow(f"nodes: {{say: {{type: chat_output, message: {text}}}}}", id)


@pytest.fixture
def plans():
    return ClientSetup(settings=Settings()).plans


def test_a_workflow_is_compiled_once_until_it_changes(plans):
    first = plans.of(workflow := saying("one"), {})
    assert plans.of(workflow, {}) is first
    workflow.nodes[0].config["message"] = "two"
    assert plans.of(workflow, {}).nodes[0].settings["message"] == "two"
    assert first.nodes[0].settings["message"] == "one"


def test_a_changed_or_missing_sub_workflow_is_seen(plans):
    parent = flow("nodes: {it: 'workflow:child'}")
    for text in ("one", "two"):
        plan = plans.of(parent, {"child": saying(text)})
        assert plan.children["child"].nodes[0].settings["message"] == text
    with pytest.raises(InvalidWorkflowError):
        plans.of(parent, {})

"""The mistakes that `triggers` can have."""

import pytest

from flowdrop_temporal import Settings, parse_workflow
from flowdrop_temporal.cli.hooks import hooks_in
from flowdrop_temporal.graph.triggers import triggers_of
from flowdrop_temporal.graph.validation import validate
from flowdrop_temporal.nodes.registry import catalogue_of

CATALOGUE = catalogue_of((), None, Settings())
GOOD = {"webhook": "stripe", "secret": "HOOK", "inputs": {"order": "payload.id"}}
PASTED = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


@pytest.mark.parametrize(
    ("triggers", "place", "words"),
    [
        (GOOD, "triggers", "must be a list"),
        ([GOOD] * 11, "triggers", "up to 10"),
        (["github"], "triggers.0", "must be a map"),
        ([GOOD | {"webhook": "gihub"}], "triggers.0.webhook", "github?"),
        ([GOOD | {"webhook": ["github"]}], "triggers.0.webhook", "one of"),
        ([GOOD | {"secret": None}], "triggers.0.secret", "must be a name"),
        ([GOOD | {"secret": PASTED}], "triggers.0.secret", "must be a name"),
        ([GOOD | {"secret": []}], "triggers.0.secret", "1 to 5"),
        ([GOOD | {"secret": "FLOWDROP_SECRET_A"}], "triggers.0.secret", "leave out"),
        ([GOOD | {"mesage": "payload"}], "triggers.0.mesage", "message?"),
        ([GOOD | {"id": "payload.id"}], "triggers.0.id", "only a token"),
        ([GOOD | {"webhook": "token", "id": "literal:1"}], "triggers.0.id", "must be a path"),
        ([GOOD | {"inputs": {}}], "triggers.0.inputs", "order is required"),
        ([GOOD | {"inputs": {"order": "data.id"}}], "triggers.0.inputs.order", "no path"),
        ([GOOD | {"inputs": {"order": "event"}}], "triggers.0.inputs.order", "only GitHub"),
        ([GOOD | {"inputs": {"order": 1, "zz": 1}}], "triggers.0.inputs.zz", "declare it"),
        ([GOOD | {"inputs": {"order": 1, "payload": 1}}], "triggers.0.inputs.payload", "whole"),
    ],
)
def test_a_mistake_is_named(triggers, place, words):
    inputs = {"order": {"required": True}}
    workflow = parse_workflow(
        {"id": "a", "triggers": triggers, "inputs": inputs, "nodes": {"start": "trigger"}}
    )
    [error] = validate(workflow, CATALOGUE).errors
    assert (error.code, error.locator) == ("TRIGGER_INVALID", place)
    assert words in error.message
    assert PASTED not in error.message


def test_a_file_of_the_editor_may_have_them_at_its_top_like_labels_and_concurrency():
    others = {"labels": {"order": "order"}, "concurrency": {"limit": 2}}
    workflow = parse_workflow({"nodes": [], "triggers": [GOOD], **others})
    [trigger] = triggers_of(workflow)
    assert trigger.variables == ["FLOWDROP_SECRET_HOOK"]
    assert workflow.settings == {"triggers": [GOOD], **others}


def test_the_commands_find_addresses_unset_secrets_and_mistakes(tmp_path):
    for name, vendor in (("a b", "slack"), ("wrong", "slak")):
        text = f"{{triggers: [{{webhook: {vendor}, secret: UNSET}}], nodes: {{start: trigger}}}}"
        (tmp_path / f"{name}.yml").write_text(text)
    [hook], [mistake] = hooks_in(tmp_path, "https://flows.test")
    assert hook.url == "https://flows.test/api/flowdrop/hooks/a%20b"
    assert hook.fault == "FLOWDROP_SECRET_UNSET is not set."
    assert "wrong.yml: triggers.0.webhook" in mistake

"""Which edges follow a no or a silence, and the mistakes in wiring a prompt that are refused."""

import pytest

from flowdrop_temporal import InvalidWorkflowError, Settings, parse_workflow
from flowdrop_temporal.engine.routing import is_followed
from flowdrop_temporal.engine.state import NodeResult
from flowdrop_temporal.graph.validation import validate
from flowdrop_temporal.nodes.registry import catalogue_of
from tests.support.flows import flow, plan_of

CATALOGUE = catalogue_of((), None, Settings())
GATED = "{type: logger, requiresConfirmation: require, approvers: dana}"


def text(kind, edges):
    return f"""
        nodes: {{it: {kind}, pay: chat_output, why: prompt_template, appeal: approval}}
        edges: [{edges}]
    """


def followed(kind, edges, *branches, stubs={}):
    plan = plan_of(text(kind, edges), stubs=stubs)
    node = next(each for each in plan.nodes if each.id == "it")
    result = NodeResult("it", 0, 0, {"active_branches": list(branches)} if branches else {})
    own = (edge for edge in plan.edges if edge.source == "it")
    return [f"{k.source_port} {k.target}" for k in own if is_followed(k, node, result)]


@pytest.mark.parametrize("exit", ["rejected", "timed_out"])
@pytest.mark.parametrize(
    ("edges", "also"),
    [
        ("it -> pay", []),
        ("it.approved -> pay", []),
        ("it.decisions -> pay.message", []),
        ("it.decisions -> why.variables", ["decisions why"]),
        ("why.prompt -> appeal.message, it.decisions -> appeal.details", ["decisions appeal"]),
        # Either edge would fill this port, so the first no must not.
        ("why -> appeal, appeal.decisions -> pay.message, it.decisions -> pay.message", []),
    ],
)
def test_after_an_exit_a_value_goes_only_where_it_starts_nothing(exit, edges, also):
    kind = "{type: approval, expires_in: 9}"
    assert followed(kind, f"it.{exit} -> why, {edges}", exit) == [f"{exit} why", *also]


def test_a_yes_follows_every_edge_but_the_exits():
    edges = "it -> pay, it.decisions -> pay.message, it.rejected -> why, it.timed_out -> why"
    assert followed("approval", edges, "approved") == ["trigger pay", "decisions pay"]


@pytest.mark.parametrize("kind", ["call_and_wait", "form_input", GATED])
def test_a_node_with_no_branches_of_its_own_has_timed_out(kind):
    edges = "it -> pay, it.timed_out -> why"
    assert followed(kind, edges) == ["trigger pay"]
    assert followed(kind, edges, "timed_out") == ["timed_out why"]


def test_a_stub_that_rejects_pays_nothing():
    stubs = {"it": {"active_branches": ["rejected"]}}
    assert followed("approval", "it -> pay", "rejected", stubs=stubs) == []


def test_an_authors_own_branch_of_that_name_is_no_exit():
    kind = "{type: confirmation, branches: {timed_out: true, other: false}}"
    assert len(followed(kind, "it -> pay, it.timed_out -> why", "timed_out")) == 2


@pytest.mark.parametrize("edges", ["it -> pay", "it.confirmed -> pay", "it.user_id -> pay.message"])
def test_a_confirmation_whose_answer_nothing_reads_is_refused(edges):
    with pytest.raises(InvalidWorkflowError, match=r"Write it\.True -> pay,.*CMP_ANSWER_IGNORED"):
        plan_of(text("confirmation", edges))
    stored = flow(text("confirmation", edges)).document
    assert not validate(parse_workflow(stored), CATALOGUE).errors  # as an editor draws it


@pytest.mark.parametrize(
    ("kind", "edges", "codes"),
    [
        ("confirmation", "it.True -> pay, it -> why", []),
        ("confirmation", "it.confirmed -> why.variables, it -> pay", []),
        ("confirmation", "it.False -> why, it -> pay", ["W_ANSWER_IGNORED"]),
        ("confirmation", "it.False -> why, it.True -> pay, it -> appeal", []),
        ("confirmation", "it.error -> why", []),
        ("confirmation", "it.timed_out -> why", ["W_NEVER_TIMES_OUT"]),
        ("logger", "it.timed_out -> why", ["R7_EDGE_PORT_UNKNOWN"]),
        ("{type: logger, approvers: [dana]}", "", ["R6_CONFIG_UNKNOWN"]),
        ("{type: approval, escalate_to: [dana]}", "", ["R6_CONFIG_REQUIRED"]),
        ("{type: approval, remind_every: daily}", "", ["R6_CONFIG_INVALID"]),
        ("{type: approval, required: 0}", "", ["R6_CONFIG_INVALID"]),
        ("{type: approval, approvers: [{group: finance}]}", "", ["R6_CONFIG_INVALID"]),
    ],
)
def test_validation(kind, edges, codes):
    report = validate(flow(text(kind, edges)), CATALOGUE)
    assert [each.code for each in report.errors + report.warnings] == codes

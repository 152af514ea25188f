import pytest

from flowdrop_temporal import InvalidWorkflowError
from flowdrop_temporal.graph.plan import Concurrency
from tests.support.flows import plan_of

REST = "inputs: {customer: ask.message}, nodes: {ask: confirmation}"


@pytest.mark.parametrize(
    ("written", "read"),
    [("{key: customer}", Concurrency("customer", 1)), ("{limit: 5}", Concurrency(None, 5))],
)
def test_either_member_may_be_left_out(written, read):
    assert plan_of(f"{{concurrency: {written}, {REST}}}").concurrency == read


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("3", "must be a map"),
        ("{}", "must be a map"),
        ("{key: costumer}", "not an input.*customer"),
        ("{key: [customer]}", "not an input"),
        ("{limt: 2}", "neither key nor limit"),
        *((f"{{limit: {each}}}", "whole number") for each in ("0", "1001", "true", "'2'", "1.5")),
    ],
)
def test_a_mistake_is_named(written, said):
    with pytest.raises(InvalidWorkflowError, match=said):
        plan_of(f"{{concurrency: {written}, {REST}}}")

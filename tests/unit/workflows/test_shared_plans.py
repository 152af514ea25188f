"""Which runs share a plan."""

import weakref

import pytest

from flowdrop_temporal.protocol.payloads import PLANS_KEPT
from flowdrop_temporal.workflows.run.shared_plans import shared
from tests.support.bench import plan_of


def setting(value):
    return plan_of("a -> b", nodes={"a": {"settings": {"value": value}}})


def test_a_plan_is_shared_while_a_run_holds_it_and_until_newer_ones_come():
    held = shared(setting("same"))
    assert shared(setting("same")) is held
    left = weakref.ref(held)
    del held
    assert shared(setting("same")) is left()
    for number in range(PLANS_KEPT):
        shared(setting(number))
    assert left() is None


@pytest.mark.parametrize(
    ("one", "other"), [(1, True), (1, 1.0), ({"a": 1, "b": 2}, {"b": 2, "a": 1})]
)
def test_plans_that_only_python_calls_equal_are_not_shared(one, other):
    assert setting(one) == setting(other)
    assert shared(setting(one)) is not shared(setting(other))

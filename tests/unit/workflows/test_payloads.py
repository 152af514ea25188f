"""What a reader makes of a message that another release wrote."""

import json

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from flowdrop_temporal.core.stored import FORMAT_VERSION, NewerReleaseError
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.tasks import RunInfo, Task
from flowdrop_temporal.protocol.activities import BurstRequest, JobReply
from flowdrop_temporal.protocol.interrupts import Extension
from flowdrop_temporal.protocol.payloads import format_of, pack, unpack, unpack_known
from flowdrop_temporal.protocol.runs import Launch, Memo
from tests.support.bench import plan_of

EXTENSION = {"interrupt_id": "i", "at": 1, "until": 2}
THIS, NEXT = (f"flowdrop/{FORMAT_VERSION + n}" for n in (0, 1))


def raw(content):
    return RawValue(Payload(data=json.dumps(content, separators=(",", ":")).encode()))


@pytest.mark.parametrize(
    ("reply", "format"),
    [
        (JobReply(Failed("no", "code")), 1),
        (JobReply(Failed("no", "code"), is_orphan=True), FORMAT_VERSION),
        (JobReply(Failed("no", "code", retry_after=3)), FORMAT_VERSION),
    ],
)
def test_a_message_is_marked_only_if_an_added_field_is_set_at_any_depth(reply, format):
    assert format_of(pack(reply)) == format
    assert unpack(pack(reply), JobReply) == reply


@pytest.mark.parametrize(
    "content",
    [EXTENSION | {"novel": 1}, [THIS, EXTENSION | {"novel": 1}], [NEXT, EXTENSION]],
    ids=["unknown field", "marked unknown field", "higher format"],
)
def test_a_newer_message_can_be_shown_but_not_acted_on(content):
    assert unpack_known(raw(content), Extension) == Extension(**EXTENSION)
    with pytest.raises(NewerReleaseError, match="upgrade this worker"):
        unpack(raw(content), Extension)


def test_an_unknown_value_is_newer_in_a_marked_message_and_a_fault_in_a_plain_one():
    memo = {"workflow_id": "w", "status": "novel"}
    with pytest.raises(NewerReleaseError, match="status"):
        unpack(raw([THIS, memo]), Memo)
    with pytest.raises(ValueError, match="status"):
        unpack(raw(memo), Memo)


def test_a_known_plan_is_not_taken_for_an_input_that_looks_like_it():
    plan, other = plan_of("a -> b"), plan_of("b -> c")
    run, spelt = RunInfo("r", "w", "k", 1000, "t"), json.loads(pack(plan).payload.data)
    first = unpack(pack(Launch(FORMAT_VERSION, plan)), Launch)
    assert unpack(pack(Launch(FORMAT_VERSION, plan, {"plan": 0})), Launch).plan is first.plan

    for sent in (plan, other, None):
        request = BurstRequest(run, Task("1", plan.nodes[0], {"plan": spelt}), plan=sent)
        assert unpack(pack(request), BurstRequest) == request

"""What edits do to memory and to a conversation buffer, with no server."""

import random

import pytest

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.jobs.buffers import appended, placeholder, window
from flowdrop_temporal.jobs.memory import ENTRY_BYTES, MAX_BYTES, Edit, Memory
from flowdrop_temporal.nodes.secrets import remembered
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets
from tests.support.messages import asks, result, said


@pytest.mark.rule("MEM-1", "MEM-2", "MEM-11", "MEM-14")
def test_a_repeated_call_or_result_is_dropped_and_not_counted():
    flat = {"role": "assistant", "content": "", "tool_calls": [{"id": "a"}]}
    plain = said("Hm", "assistant")
    incoming = [flat, result("a", "again"), asks("a", "b"), result("b"), result("b"), plain, plain]
    assert appended([asks("a"), result("a")], incoming) == (
        [asks("a"), result("a"), asks("a", "b"), result("b"), plain, plain],
        4,
    )


@pytest.mark.rule("MEM-3", "MEM-10", "MEM-14")
def test_a_users_message_heals_and_a_real_result_takes_the_place():
    buffer, _ = appended([asks("a", "b"), result("b")], [said("Hm", "assistant")])
    assert placeholder("a") not in buffer
    healed = [asks("a", "b"), placeholder("a"), result("b"), said("Hm", "assistant"), said("Go")]
    assert appended(buffer, [said("Go")]) == (healed, 1)
    assert appended(healed, [placeholder("a") | {"content": "other"}]) == (healed, 0)
    late = appended(healed, [result("a", "late"), result("a", "later")])
    assert late == ([healed[0], result("a", "late"), *healed[2:]], 0)


@pytest.mark.parametrize(
    ("most", "start"), [(0, 0), (9, 0), (6, 1), (5, 4), (3, 4), (2, 5), (1, 5)]
)
def test_a_window_parts_no_result_from_its_call(most, start):
    turn = [asks("a", "b"), result("a"), result("b")]
    messages = [said("1"), *turn, said("2"), asks("c"), result("c")]
    assert window(messages, most) == messages[start:]


def test_an_edit_takes_effect_once_and_the_size_is_kept_exactly():
    rng, memory = random.Random(1), Memory()
    kinds = [said("hé"), said("Yes", "assistant"), *map(asks, "abc"), *map(result, "abc"), {}]
    for number in range(300):
        incoming = [dict(each) for each in rng.choices(kinds, k=rng.randrange(4))]
        edit = Edit(str(number), "append", "key", 0, incoming, most=rng.choice([0, 5, 20]))
        memory.apply(edit)
        once = memory.get("key", 0).value
        memory.apply(edit)
        assert memory.get("key", 0).value == once
        assert memory.bytes == ENTRY_BYTES + sum(len(dumps(each)) + 1 for each in once)


def test_a_full_memory_refuses_and_loses_nothing_until_a_value_expires():
    memory, half = Memory(), "x" * (MAX_BYTES // 2)
    memory.apply(Edit("1", "write", "a", 0, half, ttl=10))
    memory.apply(Edit("2", "write", "b", 9, half))
    memory.apply(Edit("3", "append", "a", 9, [said("hi")]))
    assert (memory.get("a", 9).value, memory.get("a", 10)) == (half, None)
    memory.apply(Edit("4", "write", "b", 10, half))
    assert memory.receipts == {"1": 1, "2": "too_large", "3": "no_conversation", "4": 1}


def test_memory_holds_no_secret_and_a_later_run_gets_it_back(monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_PIN", "987654")
    writer, reader = Secrets("a" * 32), Secrets("b" * 32)
    writer.get("pin")
    writer.derive("456789-reversed")
    value = ["is 987654", 987654, "456789-reversed", f"<secret:memory:{'a' * 32}/PIN:plain>"]
    kept = remembered.stored(value, writer, "a" * 32)
    assert b"987654" not in dumps(kept)
    assert b"456789" not in dumps(kept)
    assert remembered.recalled(kept, reader, is_for_people=False) == value
    assert reader.scrub(value) == ["is <secret>", "<secret>", "<secret>", value[3]]

    monkeypatch.setenv("FLOWDROP_SECRET_PIN", "another")
    assert remembered.recalled(kept, Secrets(), is_for_people=True)[0] == "is <secret>"
    with pytest.raises(NodeError, match="has had another value"):
        remembered.recalled(kept, Secrets(), is_for_people=False)

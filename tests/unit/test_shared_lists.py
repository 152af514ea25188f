"""Lists that are cut out of messages come back as they were, and cost only what is new."""

import json
import random

import pytest

from flowdrop_temporal.core.list_table import ListTable
from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.graph.plan import PlanNode, Tool
from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.jobs.shared_lists import Cutter, assembled, put_back, size_alone
from flowdrop_temporal.jobs.tasks import RunInfo, Task
from flowdrop_temporal.protocol.activities import JobReply, JobRequest
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.workflows.common import run_lists
from flowdrop_temporal.workflows.common.run_lists import RunLists

LIMIT = 1_500_000
RUN = RunInfo("run", "test", "key", LIMIT, "", shares_lists=True)
NODE = PlanNode("it", "It", "it", "it")


def sent(outputs, table):
    """The reply that a worker writes, given its copy of the run's table."""
    cutter = Cutter(table.draft_at(table.mark), LIMIT)
    outcome = cutter.cut(Completed(outputs), ("outcome",))
    return pack(JobReply(outcome, lists=cutter.lists()))


def catch_up(copy, lists):
    while definitions := lists.page(copy.mark).definitions:
        for each in definitions:
            copy.add(each)


def message(number, size=50):
    return {"role": "user", "content": str(number).ljust(size, ".")}


@pytest.mark.parametrize("seed", range(10))
def test_any_series_of_edits_arrives_exactly(seed, monkeypatch):
    monkeypatch.setattr(run_lists, "PAGE_BYTES", 3000)
    chance, lists, copy, items = random.Random(seed), RunLists(), ListTable(), []
    # These are equal to Python or look like our own references, and must stay as they are.
    tricky = [{"a": 1}, {"a": True}, {"a": 1.0}, {"a": 1, "b": 2}, {"b": 2, "a": 1}, None, [], "é"]
    tricky += [{"of": "0" * 32, "stop": 1}, {"lists": {"places": [[["outcome"], "x"]]}}, "\ud83d"]
    for round in range(40):
        new = [message(chance.random(), chance.choice([1, 3000])), *chance.sample(tricky, 3)]
        start = chance.randint(0, len(items))
        stop = min(len(items), start + chance.choice([0, 0, 2]))
        items = [message(0), *items[1:start], *new, *items[stop:]]
        outputs = {"all": items, "threads": [{"of": items[round // 2 :]}], "lists": {"new": []}}
        raw = sent(outputs, copy)
        reply = lists.reply(raw, JobReply, Task("1", NODE), RUN)
        assert json.dumps(reply.outcome.outputs) == json.dumps(outputs)
        if chance.random() < 0.7:
            catch_up(copy, lists)


GROWTH = {
    "appended": lambda n: [message(k) for k in range(20 * n)],
    "all alike": lambda n: [message(0)] * (20 * n),
    "every other alike": lambda n: [message(k % 2 and k) for k in range(20 * n)],
    "a window": lambda n: [message(k) for k in range(20 * n - 200, 20 * n)],
    "a new head and tail": lambda n: [message(-n), *map(message, range(20 * n)), message(n / 7)],
}


@pytest.mark.parametrize("growth", GROWTH)
def test_a_reply_holds_only_what_is_new_however_long_the_list_is(growth):
    lists, copy, sizes = RunLists(), ListTable(), []
    for round in range(5, 60):
        other = [message(f"other {k}") for k in range(2 * round + 60)]
        sizes.append(size(raw := sent({"a": GROWTH[growth](round), "b": other}, copy)))
        lists.reply(raw, JobReply, Task("1", NODE), RUN)
        catch_up(copy, lists)
    assert max(sizes[1:]) < 3000


def test_the_run_writes_only_new_items(monkeypatch):
    lists, copy, written = RunLists(), ListTable(), []
    lists.reply(sent({"a": GROWTH["appended"](100)}, copy), JobReply, Task("1", NODE), RUN)
    catch_up(copy, lists)
    raw = sent({"a": GROWTH["appended"](101)}, copy)

    monkeypatch.setattr(run_lists.workflow, "extern_functions", dict)
    encode = json.JSONEncoder.encode
    monkeypatch.setattr(json.JSONEncoder, "encode", lambda *a: written.append(t := encode(*a)) or t)
    outputs = lists.reply(raw, JobReply, Task("1", NODE), RUN).outcome.outputs
    lists.lightened(task := Task("2", NODE, outputs, repeat=1), RUN)
    lists.request(JobRequest(RUN, task))
    assert 20 * 50 < sum(map(len, written)) < 4000 < len(dumps(outputs)) / 30


def test_tools_that_are_the_same_each_time_are_named_and_come_back_as_tools(monkeypatch):
    monkeypatch.setattr(run_lists.workflow, "extern_functions", dict)
    lists, copy = RunLists(), ListTable()
    tools = [Tool(f"tool_{number}", "it", "." * 1000) for number in range(10)]
    for _ in range(2):
        lists.lightened(task := Task("1", NODE, call_path="a", tools=list(tools)), RUN)
    raw = lists.request(JobRequest(RUN, task))
    catch_up(copy, lists)
    assert size(raw) < 500
    assert unpack(raw, JobRequest, put_back(unpack(raw, JobRequest).lists, copy)).task == task


def test_a_draft_knows_nothing_that_came_after_its_mark():
    table, early, late = ListTable(), GROWTH["appended"](5), GROWTH["appended"](6)
    (first := Cutter(table, LIMIT)).cut(early)
    mark = table.mark
    Cutter(table, LIMIT).cut(late)
    (cutter := Cutter(table.draft_at(mark), LIMIT)).cut(late)
    first.new += cutter.new
    first.places = cutter.places
    assert assembled(first.lists()) == [((), late)]


def test_a_small_message_cannot_stand_for_gigabytes():
    megabyte = [message(0, 1_000_000)]
    assert size_alone({"a": megabyte, "b": megabyte}, LIMIT) < LIMIT
    assert size_alone({"a": megabyte * 2}, LIMIT) > LIMIT
    assert size_alone(dict.fromkeys(map(str, range(33)), megabyte), LIMIT) > LIMIT

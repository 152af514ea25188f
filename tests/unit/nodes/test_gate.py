"""Who has to consent before a node runs, and to what."""

from dataclasses import replace
from typing import Annotated, Any

import pytest

from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.jobs.waits import Wait
from flowdrop_temporal.jobs.waits.text import TextWait
from flowdrop_temporal.nodes.context import Context, WaitFor
from flowdrop_temporal.nodes.decorator import Port, node
from flowdrop_temporal.nodes.registry import catalogue_of
from flowdrop_temporal.settings import Settings
from tests.support.jobs import Job, answer

cases, rule = pytest.mark.parametrize, pytest.mark.rule
DYNAMIC = {"policy": "skip", "dynamic_controls": ["require"]}
calls = []


@node(side_effects=True)
def send(to: Any = None, token: Any = None, state: Annotated[Any, Port("__state")] = None):
    calls.append(to)


@node
def harmless(): ...


def gated(**config):
    calls.clear()
    return Job(send, requiresConfirmation="require", **config)


@rule("RT-GATE-1")
async def test_a_gated_node_runs_only_once_its_call_is_confirmed():
    job, inputs = gated(token="configured"), {"to": "a", "__state": 1, "stray": 2}

    asked = await job.run(inputs)
    assert (asked.type, asked.schema, calls) == ("gate", {"type": "boolean"}, [])
    assert (asked.expires_in, asked.on_expiry) == (7 * 86400, "cancel")
    assert asked.context["arguments"] == {"to": "a"}

    assert await job.run(inputs, consent=answer(asked, True)) == Completed()
    assert calls == ["a"]


@rule("RT-GATE-1")
async def test_parameters_are_resolved_before_anyone_is_asked():
    assert "nothing supplies value" in await Job("delay", requiresConfirmation="require").error()


@rule("RT-GATE-1")
async def test_consent_is_no_answer_to_the_node_and_resuming_is_not_gated():
    @node
    def asks(context: Context):
        if not context.answered:
            raise WaitFor(TextWait())
        return {"said": context.answered.verdict.value}

    job = Job(asks, requiresConfirmation="require")
    own = await job.run(consent=answer(await job.run(), True))
    assert own.type == "text"
    assert await job.run(answered=answer(own, "hi")) == Completed({"said": "hi"})


@rule("RT-GATE-2")
async def test_the_same_call_again_is_a_new_question():
    job = gated()
    first = await job.run()
    await job.run(consent=answer(first, True))
    second = await job.run(repeat=1)
    assert (second.type, second.id != first.id, calls) == ("gate", True, [None])


@rule("RT-GATE-3")
async def test_consent_is_for_one_node_and_one_set_of_arguments():
    job, to = gated(), {"a": 1, "b": 2}
    consent = answer(await job.run({"to": to}), True)
    elsewhere = gated()
    elsewhere.node = replace(job.node, id="other")

    assert (await job.run({"to": to | {"a": True}}, consent=consent)).type == "gate"
    assert (await gated(token="new").run({"to": to}, consent=consent)).type == "gate"
    assert (await elsewhere.run({"to": to}, consent=consent)).type == "gate"
    assert calls == []
    assert await job.run({"to": {"b": 2, "a": 1}, "__state": 5}, consent=consent) == Completed()


@rule("RT-GATE-4", "RT-GATE-1")
@cases(
    ("value", "status", "reason"),
    [(False, "resolved", "declined"), (1, "resolved", "declined"), (None, "expired", "expired")],
)
async def test_anything_but_yes_is_an_error_that_can_be_routed(value, status, reason):
    job = gated()
    asked = await job.run()
    failure = await job.run(consent=answer(asked, value, status=status, at=60, by="operator"))
    assert (failure.code, failure.escaped, calls) == ("confirmation_declined", False, [])
    assert failure.details == {
        "interrupt_type": "gate",
        "interrupt_id": asked.id,
        "reason": reason,
        "declined_by": "operator",
        "declined_at": "1970-01-01T00:01:00+00:00",
    }


@rule("RT-GATE-7", "RT-GATE-8")
@cases(
    ("kind", "stored", "choice", "asks"),
    [
        (send, {}, "", True),
        (harmless, {}, "", False),
        (send, {}, "waive", False),
        (harmless, {}, "require", True),
        (send, {"policy": "skip"}, "", False),
        (harmless, {"policy": "ask"}, "", True),
        (harmless, {"policy": "Ask"}, "", True),
        (harmless, {"policy": ""}, "", False),
        (send, {"policy": "ask", "author_controls": ["waive"]}, "waive", False),
        (send, {"policy": "ask", "author_controls": ["require"]}, "waive", True),
        (send, {"author_controls": []}, "waive", True),
        (send, {"policy": "skip", "author_controls": []}, "require", False),
    ],
)
async def test_a_granted_choice_beats_the_policy_beats_side_effects(kind, stored, choice, asks):
    outcome = await Job(kind, site={"confirmation": stored}, requiresConfirmation=choice).run()
    assert isinstance(outcome, Wait if asks else Completed)


@rule("RT-GATE-9", "RT-GATE-7")
@cases(
    ("stored", "value", "asks"),
    [
        (DYNAMIC, True, True),
        (DYNAMIC, "perhaps", True),
        (DYNAMIC, False, False),
        (DYNAMIC, None, False),
        (DYNAMIC | {"policy": "ask"}, False, True),
        ({"policy": "skip"}, True, False),
    ],
)
async def test_a_wire_can_add_a_gate_but_not_remove_one(stored, value, asks):
    outcome = await Job(send, site={"confirmation": stored}).run({"requiresConfirmation": value})
    assert isinstance(outcome, Wait if asks else Completed)


@rule("RT-GATE-9")
async def test_the_escalation_is_consented_to_but_is_no_argument():
    job = Job(send, site={"confirmation": DYNAMIC})
    asked = await job.run({"requiresConfirmation": "low"})
    again = await job.run({"requiresConfirmation": "high"}, consent=answer(asked, True))
    assert (asked.context["arguments"], again.type) == ({}, "gate")


@rule("RT-GATE-11")
async def test_an_executor_that_is_missing_fails_the_job_and_asks_nobody():
    job = Job(send, site={"confirmation": {}})
    assert (await job.run()).type == "gate"
    job.nodes = {}
    assert (await job.run()).code == "executor_missing"


@rule("RT-GATE-15")
@cases(("confirm_outbound", "policy"), [(False, "skip"), (True, "ask")])
def test_every_shipped_type_with_side_effects_states_its_policy(confirm_outbound, policy):
    shipped = catalogue_of((), None, Settings(confirm_outbound=confirm_outbound))
    assert {each.confirmation.policy for each in shipped if each.side_effects} == {policy}


@rule("RT-GATE-12")
async def test_a_secret_is_consented_to_but_not_shown(monkeypatch):
    job = gated(token={"header": "Bearer ${{ secrets.KEY }}"})
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", "first-key")
    asked = await job.run()
    assert "first-key" not in repr(asked)
    assert "Bearer" not in repr(asked)

    monkeypatch.setenv("FLOWDROP_SECRET_KEY", "second-key")
    assert (await job.run(consent=answer(asked, True))).type == "gate"


@rule("RT-GATE-12")
async def test_the_prompt_is_not_searched_for_the_text_of_a_secret(monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", "e")
    job, inputs = gated(token="${{ secrets.KEY }}"), {"to": "everyone"}
    asked = await job.run(inputs)
    assert asked.context["arguments"] == inputs
    assert await job.run(inputs, consent=answer(asked, True)) == Completed()

"""Cancel, pause and resume (INT-5), and interrupts (INT-1, INT-20)."""

import pytest

from flowdrop_temporal.engine.state import Signal
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.waits.call import CallWait
from tests.support.bench import Bench, plan_of

rule = pytest.mark.rule


@pytest.fixture
def run():
    return Bench(plan_of("a -> b"))


@rule("INT-5", "ORC-15")
def test_cancel_waits_for_the_job_in_flight_and_then_announces_twice(run):
    run.signal("cancel", reason="duplicate")
    assert (run.result.status, run.events("run.")) == ("running", ["run.started"])

    run.finish("a", v=1)

    assert (run.started, run.result.results) == (["a"], {"a": {"v": 1}})
    assert run.events()[-2:] == ["run.cancelled", "run.completed"]
    assert run.data("run.completed") == [{"status": "cancelled", "execution_time": 3}]
    named = {key: run.result.metadata[key] for key in ("engine", "signal_id", "reason")}
    assert named == {"engine": "asynchronous", "signal_id": "cancel-101.0", "reason": "duplicate"}


@rule("INT-5", "INT-12")
def test_pause_announces_once_and_its_signal_is_the_resume_key(run):
    run.signal("pause")
    run.finish("a")
    run.step()
    assert (run.events("run."), run.tasks) == (["run.started", "run.paused"], {})
    assert (run.result.status, run.result.metadata["reason"]) == ("paused", None)
    assert run.state.signal.id == run.result.metadata["signal_id"]

    run.signal("resume")

    assert (run.play().status, run.started) == ("completed", ["a", "b"])


def test_a_pause_during_the_last_job_holds_the_run_until_it_is_resumed(run):
    run.finish("a")
    run.signal("pause")
    assert run.play().status == "paused"
    run.signal("resume")
    assert run.events("run.") == ["run.started", "run.paused", "run.resumed", "run.completed"]


def test_a_pause_that_is_resumed_before_it_is_seen_announces_nothing(run):
    run.signal("pause")
    run.signal("resume")
    run.play()
    assert run.events("run.") == ["run.started", "run.completed"]


@rule("INT-16")
@pytest.mark.parametrize(
    ("pending", "action", "force", "refusal"),
    [
        (None, "resume", False, "NO_ACTIVE_PAUSE"),
        ("cancel", "resume", False, "NO_ACTIVE_PAUSE"),
        ("pause", "pause", True, "INWARD_SIGNAL_ALREADY_PENDING"),
        ("pause", "cancel", False, "INWARD_SIGNAL_ALREADY_PENDING"),
        ("cancel", "cancel", True, "INWARD_SIGNAL_ALREADY_PENDING"),
        ("cancel", "pause", False, "INWARD_SIGNAL_ALREADY_PENDING"),
        ("pause", "cancel", True, None),
    ],
)
def test_which_signals_are_refused(run, pending, action, force, refusal):
    if pending:
        run.signal(pending)
    assert run.signal(action, force=force) == refusal


def test_a_signal_that_is_delivered_twice_counts_once(run):
    pause = Signal("same", "pause")
    run.engine.request(pause)
    run.signal("resume")
    assert (run.engine.request(pause), run.state.signal) == (None, None)


@rule("INT-17", "INT-11")
def test_a_run_that_ends_drops_its_signal_and_takes_no_more(run):
    run.signal("pause")
    run.finish("a", Failed("no", "bad"))
    events = run.events()
    assert (run.result.status, run.state.signal) == ("failed", None)
    assert (run.signal("resume"), run.events()) == ("PIPELINE_TERMINAL", events)


@rule("INT-1", "INT-2", "INT-3", "INT-4", "ERR-4", "ORC-11")
def test_a_run_rests_on_an_interrupt_only_when_nothing_else_can_run():
    run = Bench(plan_of("ask -> next", "ask.error -> handler", nodes={"other": {}}))
    interrupt = run.wait("ask")
    assert (run.result.status, run.status("ask")) == ("running", "interrupted")
    run.finish("other")
    shown = run.result.metadata["interrupt"]
    assert (run.result.status, run.result.results) == ("interrupted", {"other": {}})
    assert (shown["id"], shown["nodeId"], shown["status"]) == (interrupt.id, "ask", "pending")

    run.decide(interrupt, value="yes")

    assert run.tasks["ask"].job_id == interrupt.job_id
    assert run.tasks["ask"].answered.verdict.value == "yes"
    assert run.play().metadata["skipped_node_ids"] == ["handler"]


def test_an_answer_during_a_pause_is_kept_until_the_resume(run):
    interrupt = run.wait("a")
    run.signal("pause")
    run.decide(interrupt, value=1)
    run.decide(interrupt, value=2)
    assert (run.result.status, run.tasks) == ("paused", {})
    run.signal("resume")
    assert run.tasks["a"].answered.verdict.value == 1


@rule("INT-18")
def test_an_expiry_cancels_the_run_once_its_other_interrupts_are_closed():
    run = Bench(plan_of(nodes={"a": {}, "b": {}}))
    first, second = run.wait("a", expires_in=1), run.wait("b")
    run.decide(first, "expired")
    assert run.state.finished is None
    run.decide(second, "cancelled")
    assert (run.result.status, run.data("run.cancelled")[0]["signal_id"]) == ("cancelled", None)


@rule("INT-20")
@pytest.mark.parametrize("failure", [None, Failed("hung up", "network_error")])
def test_an_answer_that_comes_before_the_call_returns_stands(run, failure):
    interrupt = run.wait("a", "external_call")
    run.decide(interrupt, value="early")
    assert (run.status("a"), run.tasks) == ("running", {})

    run.engine.called(interrupt, failure)
    run.step()

    assert run.tasks["a"].answered.verdict.value == "early"
    assert "run.interrupted" not in run.events()


def test_a_job_that_wants_to_wait_after_a_cancel_asks_nobody(run):
    run.signal("cancel")
    assert run.finish("a", CallWait(id="id")) is None
    assert (run.result.status, run.events("interrupt.")) == ("cancelled", [])


@rule("RT-GATE-1", "RT-GATE-2")
def test_a_gates_answer_is_consent_for_that_job_and_never_its_nodes_answer(run):
    run.decide(run.wait("a", "gate"), value=True)
    assert (run.tasks["a"].consent.verdict.value, run.tasks["a"].answered) == (True, None)
    run.finish("a")
    assert run.tasks["b"].consent is None


def test_a_run_resumes_before_its_next_job_starts(run):
    run.signal("pause")
    run.finish("a")
    run.signal("resume")
    assert run.events()[-3:] == ["run.paused", "run.resumed", "job.started"]

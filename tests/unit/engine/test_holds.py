"""A job that holds instead of failing, and the `retry` signal that runs it again."""

import pytest

from flowdrop_temporal.jobs.outcomes import Completed, Failed
from tests.support.bench import Bench, plan_of

BROKEN = Failed("the vendor is down", "down", retryable=True)
HOLDS = {"hold": True}


@pytest.fixture
def run():
    run = Bench(plan_of("charge.id -> ship.id", "ship -> mail", nodes={"ship": HOLDS}))
    run.finish("charge", id=7)
    run.finish("ship", BROKEN)
    return run


def test_a_held_job_waits_and_shows_its_error(run):
    shown = run.result.metadata["interrupt"]
    assert (run.result.status, run.status("ship")) == ("interrupted", "interrupted")
    assert (shown["type"], shown["message"]) == ("hold", "the vendor is down")
    assert (shown["context"]["error"]["code"], shown["expiresAt"]) == ("down", None)


def test_retry_runs_that_job_again_and_no_finished_one(run):
    assert run.signal("retry", by="operator") is None

    task = run.tasks["ship"]
    assert (task.job_id, task.inputs, task.attempt, task.answered) == ("2", {"id": 7}, 2, None)
    assert (run.play().status, run.started) == ("completed", ["charge", "ship", "ship", "mail"])
    [record] = [entry.interrupt for entry in run.engine.journal if entry.interrupt]
    assert (record.verdict.status, record.verdict.by) == ("resolved", "operator")


def test_a_job_holds_once_its_retries_run_out_and_has_them_all_again_afterwards():
    run = Bench(plan_of(nodes={"a": HOLDS | {"max_retries": 2}}))
    run.play(a=lambda _: BROKEN)
    assert len(run.started) == 3
    run.signal("retry")
    run.play(a=lambda _: BROKEN)
    assert len(run.started) == 6
    assert len({data["interrupt_id"] for data in run.data("interrupt.created")}) == 2


def test_one_retry_frees_every_held_job():
    run = Bench(plan_of(nodes={"a": HOLDS, "b": HOLDS}))
    run.play(a=lambda _: BROKEN, b=lambda _: BROKEN)
    run.signal("retry")
    assert list(run.tasks) == ["a", "b"]


def test_retry_is_refused_if_nothing_is_held_and_answers_no_other_interrupt():
    run = Bench(plan_of("a -> b"))
    run.wait("a")
    assert (run.signal("retry"), run.status("a")) == ("NO_HELD_JOB", "interrupted")


def test_a_retry_during_a_pause_waits_for_the_resume(run):
    run.signal("pause")
    assert (run.signal("retry"), run.result.status, run.tasks) == (None, "paused", {})
    run.signal("resume")
    assert list(run.tasks) == ["ship"]


def test_a_cancel_closes_the_hold(run):
    run.signal("cancel")
    assert (run.result.status, run.status("ship")) == ("cancelled", "cancelled")
    assert run.events("interrupt.") == ["interrupt.created", "interrupt.cancelled"]


def test_an_error_edge_comes_before_a_hold():
    run = Bench(plan_of("a.error -> handler", nodes={"a": HOLDS}))
    assert "handler" in run.play(a=lambda _: BROKEN).results


def test_nothing_is_held_in_a_run_that_is_ending():
    run = Bench(plan_of(nodes={"a": HOLDS}))
    run.signal("cancel")
    run.finish("a", BROKEN)
    assert (run.status("a"), run.events("interrupt.")) == ("failed", [])


@pytest.mark.rule("ERR-5")
def test_a_stop_abandons_a_held_job_and_the_run_completes():
    run = Bench(plan_of(nodes={"a": HOLDS, "b": {}}))
    result = run.play(a=lambda _: BROKEN, b=lambda _: Completed(stop=True))
    assert (result.status, run.state.interrupts) == ("completed", {})

"""Errors, retries and stops."""

import pytest

from flowdrop_temporal.graph.plan import Loop
from flowdrop_temporal.jobs.outcomes import Completed, Failed
from tests.support.bench import Bench, plan_of

rule = pytest.mark.rule
FLAKY = Failed("try again", "flaky", retryable=True)


@rule("ERR-7", "ERR-9", "ERR-10", "ERR-13", "EDGE-6")
@pytest.mark.parametrize("strategy", ["asynchronous", "direct_synchronous"])
@pytest.mark.parametrize("details", [None, {"status": 500}])
def test_an_error_edge_takes_the_envelope_and_the_run_goes_on(details, strategy):
    run = Bench(plan_of("a -> next", "a.error -> handler.e", strategy=strategy))
    result = run.play(a=lambda _: Failed("no", "bad", details=details))

    envelope = {"message": "no", "code": "bad", "node_id": "a", "retryable": False}
    assert run.jobs("handler")[0].inputs == {
        "e": envelope | ({"details": details} if details else {})
    }
    assert (result.status, run.status("a"), run.status("next")) == (
        "completed",
        "failed",
        "skipped",
    )
    assert run.jobs("a")[0].routed


@rule("ERR-10")
def test_a_handler_runs_for_any_of_its_errors_and_not_for_data_alone():
    edges = ("a.error -> handler.e", "b.error -> handler.e", "context.v -> handler.v")
    assert Bench(plan_of(*edges)).play().metadata["skipped_node_ids"] == ["handler"]
    assert "handler" in Bench(plan_of(*edges)).play(b=lambda _: Failed("no", "bad")).results


@rule("ERR-8", "ERR-9", "ORC-11")
def test_an_unhandled_error_lets_jobs_in_flight_finish_and_starts_no_other():
    run = Bench(plan_of("a -> after_a", "b -> after_b"))
    run.finish("a", Failed("no", "bad"))
    assert run.result.status == "running"

    run.finish("b", v=1)

    assert (run.result.status, run.result.results) == ("failed", {"b": {"v": 1}})
    assert run.result.metadata["error"]["node_id"] == "a"
    assert [run.status(node) for node in ("a", "after_a", "after_b")] == [
        "failed",
        *["skipped"] * 2,
    ]


@rule("ERR-3")
def test_an_escaped_failure_takes_no_error_edge():
    run = Bench(plan_of("a.error -> handler"))
    result = run.play(a=lambda _: Failed("KeyError: 'x'", "exception", escaped=True))
    assert (result.status, result.results, run.started) == ("failed", {}, ["a"])
    assert result.metadata["error"]["message"] == "KeyError: 'x'"


@rule("ERR-11", "ERR-2")
@pytest.mark.parametrize(
    ("failure", "max_retries", "executions"),
    [(FLAKY, 0, 1), (FLAKY, 2, 3), (Failed("no", "bad"), 2, 1)],
)
def test_only_a_retryable_error_is_retried_and_only_as_often_as_allowed(
    failure, max_retries, executions
):
    run = Bench(plan_of(nodes={"a": {"max_retries": max_retries}}))
    assert run.play(a=lambda _: failure).status == "failed"
    assert len(run.started) == executions
    assert run.events("job.") == ["job.started", *["job.retrying"] * (executions - 1), "job.failed"]


def test_backoff_doubles_and_a_cancel_cuts_it_short():
    run = Bench(plan_of(nodes={"a": {"max_retries": 5, "retry_backoff": 10}}))
    [job], waits = run.jobs("a"), []
    for _ in range(3):
        failed_at = run.time
        run.finish("a", FLAKY)
        assert (run.tasks, run.result.status) == ({}, "running")
        waits.append(job.not_before - failed_at)
        if len(waits) < 3:
            run.engine.release(job.id)
            run.step()

    run.signal("cancel")

    assert (waits, run.result.status, job.status) == ([10, 20, 40], "cancelled", "cancelled")


@rule("ERR-5")
def test_a_stop_completes_the_run_and_what_it_abandons_leaves_no_record():
    run = Bench(plan_of("a -> b", "b -> c"))
    result = run.play(b=lambda _: Completed({"why": "enough"}, stop=True))
    assert (result.status, result.results) == ("completed", {"a": {}, "b": {"why": "enough"}})
    assert run.jobs("c") == []


def test_a_failure_in_flight_outranks_a_stop():
    run = Bench(plan_of(nodes={"a": {}, "b": {}}))
    result = run.play(a=lambda _: Completed(stop=True), b=lambda _: Failed("no", "bad"))
    assert result.status == "failed"


def test_backoff_stays_at_a_day_however_many_retries_there_are():
    run = Bench(plan_of(nodes={"a": {"max_retries": 5000, "retry_backoff": 0.5}}))
    [job] = run.jobs("a")
    job.attempt, failed_at = 2000, run.time
    run.finish("a", FLAKY)
    assert job.not_before - failed_at == 24 * 3600


@rule("ERR-11")
def test_each_round_of_a_loop_has_its_own_retries():
    edges, loops = ("a -> b", "b -> a.loop_back"), [Loop("a", ["a", "b"], max_rounds=3)]
    run = Bench(plan_of(*edges, nodes={"b": {"max_retries": 1}}, loops=loops))
    result = run.play(b=lambda task: FLAKY if task.attempt == 1 else {})
    assert (result.status, run.started.count("b")) == ("completed", 6)


@rule("RT-GATE-2")
def test_the_retry_of_an_approved_job_keeps_its_consent():
    run = Bench(plan_of(nodes={"a": {"max_retries": 1}}))
    run.decide(run.wait("a", "gate"), value=True)
    run.finish("a", FLAKY)
    assert (run.tasks["a"].attempt, run.tasks["a"].consent.verdict.value) == (2, True)

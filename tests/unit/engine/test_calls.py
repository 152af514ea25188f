"""The engine's side of a job that calls other nodes."""

from flowdrop_temporal.engine.calls import MAX_CALLS, MAX_DEPTH
from flowdrop_temporal.jobs.outcomes import Call, Calling, Failed
from tests.support.bench import Bench, plan_of


def test_a_node_that_calls_itself_without_end_is_stopped():
    run = Bench(plan_of(nodes={"a": {}}))

    def again(task):
        assert len(run.started) < 100
        if not task.results:
            return Calling([Call("again", "a")])
        return task.results[0].error

    assert run.play(a=again).metadata["error"]["code"] == "limit_exceeded"
    assert len(run.jobs("a")) == 1 + MAX_DEPTH


def test_too_many_calls_at_once_fail_the_caller_and_none_starts():
    run = Bench(plan_of("a -> b"))
    run.finish("a", Calling([Call(str(n), "b") for n in range(MAX_CALLS + 1)]))
    assert (run.started, run.result.metadata["error"]["code"]) == (["a"], "limit_exceeded")


def test_a_caller_keeps_its_results_over_a_retry_and_a_hold():
    run = Bench(plan_of("a -> b", nodes={"a": {"max_retries": 1, "hold": True}}))
    run.finish("a", Calling([Call("one", "b")]))
    run.finish("b", answer=7)
    for _ in range(2):
        run.finish("a", Failed("down", "down", retryable=True))
    run.signal("retry")
    assert [result.outputs for result in run.tasks["a"].results] == [{"answer": 7}]
    assert run.started.count("b") == 1

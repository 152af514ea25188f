"""Deadlines, and waits that meet a stop or follow one another."""

import pytest

from flowdrop_temporal.jobs.children import ChildReport
from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.jobs.waits.confirmation import ConfirmationWait
from tests.support.bench import Bench, plan_of

rule = pytest.mark.rule


@pytest.fixture
def run():
    return Bench(plan_of(nodes={"a": {}, "b": {}}))


def test_an_extension_moves_the_deadline_and_is_announced(run):
    interrupt = run.wait("a", expires_in=10)
    revision = run.engine.revision

    run.engine.extended(interrupt.id, 3600)

    assert (interrupt.is_overdue(3600), interrupt.is_overdue(3601)) == (False, True)
    assert run.result.metadata["interrupt"]["expiresAt"] == "1970-01-01T01:00:00.000+00:00"
    assert run.data("interrupt.extended") == [{"interrupt_id": interrupt.id, "node_id": "a"}]
    assert run.engine.revision > revision


@pytest.mark.parametrize("type", ["confirmation", "external_call"])
def test_an_extension_after_the_verdict_changes_nothing(run, type):
    interrupt = run.wait("a", type, expires_in=10)
    deadline = interrupt.expires_at
    run.decide(interrupt)
    run.engine.extended(interrupt.id, 3600)
    assert (interrupt.expires_at, run.data("interrupt.extended")) == (deadline, [])


def test_an_extension_while_the_interrupt_opens_counts_but_does_not_precede_its_creation(run):
    interrupt = run.finish("a", ConfirmationWait(id="id", expires_in=10))
    run.engine.extended("id", 3600)
    run.engine.opened(interrupt)
    assert (interrupt.expires_at, run.events("interrupt.")) == (3600, ["interrupt.created"])


@rule("ERR-5")
@pytest.mark.parametrize("status", ["cancelled", "expired"])
def test_a_stop_closes_the_open_interrupts_and_the_run_completes(run, status):
    interrupt = run.wait("a")
    run.finish("b", Completed(stop=True))
    run.decide(interrupt, status)
    assert (run.result.status, run.result.metadata["stopped_by"]) == ("completed", "b")


@rule("INT-4", "INT-20")
def test_a_job_that_calls_again_does_not_see_its_last_answer(run):
    run.decide(run.wait("a"), value="first")
    call = run.wait("a", "external_call")
    assert run.engine.task(call.job_id).answered is None


def test_news_that_announces_nothing_is_still_a_revision(run):
    run.finish("a", ConfirmationWait(id="id"))
    run.state.tracked["child"] = None
    revisions = [run.engine.revision]
    run.engine.closed(Verdict("id", "resolved", run.time))
    revisions.append(run.engine.revision)
    run.engine.reported(ChildReport("child", "completed"))
    assert revisions[0] < revisions[1] < run.engine.revision

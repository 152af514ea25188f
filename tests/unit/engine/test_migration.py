"""What a move to another plan does to a run, and when it is refused."""

from dataclasses import replace

import pytest

from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.migration.requests import MigrationRequest
from flowdrop_temporal.engine.state import State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import DeclaredInput, Loop, OutputBinding, Tool
from flowdrop_temporal.jobs.outcomes import Call, Calling, Failed, Iterating
from flowdrop_temporal.protocol.payloads import pack, unpack
from tests.support.bench import Bench, plan_of

ORDER = ("charge -> ask", "ask -> ship")
EACH = ("each.current_item -> body.v", "body.v -> each.loop_back")
LOOP = [Loop("each", ["each", "body"])]
DOWN = Failed("down", "down")


class Moving(Bench):
    def request(self, plan, id="request"):
        self.engine.migrations.request(MigrationRequest(id, plan))
        return self.state.migrations[id]

    def move(self, plan):
        """As the run loop does. Returns how the request stands."""
        id = f"request-{self.time}"
        if self.request(plan, id).status == "pending":
            self.depart()
        return self.state.migrations[id]

    def depart(self):
        if departure := self.engine.migrations.depart():
            self.plan, self.state = departure.request.plan, unpack(pack(departure.state), State)
            self.engine = Engine(Topology(self.plan), self.state, lambda: self.time)
            self.engine.migrations.arrive(departure.arrival)
            self.engine.migrations.took_back()
        self.step()

    def refusal(self, plan):
        before = pack(self.state)
        found = self.engine.migrations.foresee(plan)
        assert pack(self.state) == before
        return found.refusal


def at_the_prompt(*edges, type="confirmation", **options):
    run = Moving(plan_of(*(edges or ORDER), **options))
    run.finish("charge", id=7)
    return run, run.wait("ask", type)


def retyped(plan, id):
    return replace(plan, nodes=[replace(k, type="other") if k.id == id else k for k in plan.nodes])


def test_a_new_node_below_a_finished_one_runs_at_once_with_its_result():
    run, prompt = at_the_prompt()
    assert run.move(plan_of(*ORDER, "charge.id -> receipt.of")).status == "migrated"
    assert run.tasks["receipt"].inputs == {"of": 7}
    run.decide(prompt, value=True)
    assert run.play().status == "completed"
    assert run.started == ["charge", "ask", "receipt", "ask", "ship"]


def test_a_new_node_that_the_run_is_past_is_skipped_and_a_removed_one_keeps_its_result():
    run, prompt = at_the_prompt()
    found = run.move(plan_of("charge_card -> ask", "ask -> ship"))
    assert (found.passed_over, found.asked_afresh) == (["charge_card"], [])
    run.decide(prompt, value=True)
    result = run.play()
    assert result.results["charge"] == {"id": 7}
    assert result.metadata["skipped_node_ids"] == ["charge_card"]


def test_a_finished_node_that_is_removed_and_put_back_does_not_run_again():
    run, _ = at_the_prompt()
    run.move(plan_of("ask -> ship"))
    run.move(plan_of(*ORDER, "charge.id -> ask.unread"))
    assert run.started.count("charge") == 1


def test_a_triggered_node_waits_for_the_value_of_a_new_node_that_starts_late():
    run, prompt = at_the_prompt()
    run.move(plan_of(*ORDER, "charge -> address", "address.v -> ship.to"))
    run.decide(prompt, value=True)
    run.finish("ask")
    assert "ship" not in run.tasks
    run.finish("address", v="Elm St")
    assert run.tasks["ship"].inputs == {"to": "Elm St"}


def test_a_job_in_flight_ends_first_and_the_run_does_not_complete_meanwhile():
    run = Moving(plan_of("first -> last"))
    run.finish("first")
    assert run.request(plan_of("first -> last", "last -> added")).status == "pending"
    run.finish("last")
    assert run.state.finished is None
    run.depart()
    assert list(run.tasks) == ["added"]


def test_a_pending_request_is_refused_if_a_job_in_flight_fails_the_run():
    run = Moving(plan_of("first -> last"))
    run.request(plan_of("first -> other"))
    run.finish("first", DOWN)
    run.depart()
    assert run.events("run.")[-2:] == ["run.migration_refused", "run.completed"]
    assert (run.state.migrations["request"].status, run.result.status) == ("refused", "failed")


def test_a_request_for_the_runs_own_version_takes_a_pending_one_back():
    run = Moving(plan_of("first -> last"))
    run.request(plan_of("first -> other"), "earlier")
    assert run.request(run.plan, "later").status == "unchanged"
    run.finish("first")
    assert (run.state.migrations["earlier"].status, list(run.tasks)) == ("refused", ["last"])


@pytest.mark.parametrize("type", ["approval", "gate", "confirmation"])
@pytest.mark.parametrize("is_answered", [False, True])
@pytest.mark.parametrize(
    "new",
    [
        plan_of(*ORDER, nodes={"ask": {"settings": {"required": 2}}}),
        plan_of(*ORDER, nodes={"ask": {"asking": {"approvers": ["cfo"]}}}),
        plan_of(*ORDER, "charge.id -> ask.details"),
    ],
    ids=["settings", "approvers", "inputs"],
)
def test_no_yes_passes_to_another_question(type, is_answered, new):
    run, prompt = at_the_prompt(type=type)
    run.signal("pause")
    if is_answered:
        run.decide(prompt, value=True)
    assert run.move(new).asked_afresh == ["ask"]
    run.decide(prompt, value=True)  # too late
    assert (run.tasks, run.result.status) == ({}, "paused")
    run.signal("resume")
    assert (run.tasks["ask"].answered, run.tasks["ask"].consent) == (None, None)


def test_a_label_or_an_empty_default_of_a_newer_release_is_no_other_question():
    run, prompt = at_the_prompt(type="approval")
    new = plan_of(*ORDER, nodes={"ask": {"settings": {"approvers": []}, "max_retries": 2}})
    assert run.move(new).asked_afresh == []
    assert list(run.state.interrupts) == [prompt.id]


@pytest.mark.parametrize(("before", "after"), [([], ["timed_out"]), (["timed_out"], [])])
def test_an_expiry_goes_by_the_new_edges(before, after):
    run = Moving(plan_of(*ORDER, nodes={"ask": {"exits": before}}))
    run.finish("charge")
    prompt = run.wait("ask", on_expiry="resume" if before else "cancel")
    run.move(plan_of(*ORDER, nodes={"ask": {"exits": after}}))
    run.decide(prompt, "expired")
    assert run.result.status == ("running" if after else "cancelled")


BOOK = {"book": {"ports": ["to"]}}


def held():
    run = Moving(plan_of("load.v -> book.to", nodes={"book": {"hold": True} | BOOK["book"]}))
    run.finish("load", v="typo", right="Elm St")
    run.finish("book", DOWN)
    return run


def test_a_held_job_stays_held_and_is_retried_with_its_new_inputs():
    run = held()
    run.move(plan_of("load.right -> book.to", nodes=BOOK))
    assert run.status("book") == "interrupted"
    run.signal("retry")
    assert run.tasks["book"].inputs == {"to": "Elm St"}


def test_a_held_job_starts_over_after_a_new_node_and_counts_its_attempts_on():
    run = held()
    run.move(plan_of("load.v -> tidy.v", "tidy.v -> book.to", nodes=BOOK))
    run.finish("tidy", v="Elm St")
    assert (run.tasks["book"].inputs, run.tasks["book"].attempt) == ({"to": "Elm St"}, 2)


@pytest.mark.parametrize(
    ("edges", "is_another_request"),
    [
        (["load.v -> book.to", "book -> more"], False),
        (["load.v -> book.to", "check -> book"], False),
        (["load.right -> book.to"], True),
        (["load -> tidy", "tidy.v -> book.to"], True),
    ],
)
def test_a_retried_job_keeps_its_key_unless_it_sends_another_request(edges, is_another_request):
    run = held()
    assert run.move(plan_of(*edges, nodes=BOOK)).status == "migrated"
    run.signal("retry")
    for id in list(run.tasks.keys() - {"book"}):
        run.finish(id, v="Elm St")
    assert bool(run.tasks["book"].key) == is_another_request


def in_a_round():
    run = Moving(plan_of(*EACH, loops=LOOP))
    run.finish("each", Iterating(["a", "b", "c"]))
    run.finish("body", v="A")
    return run, run.wait("body")


def test_a_loop_goes_on_in_its_round_with_a_longer_body():
    run, prompt = in_a_round()
    edges = (EACH[0], "body.v -> wrap.v", "wrap.v -> each.loop_back")
    run.move(plan_of(*edges, loops=[Loop("each", ["each", "body", "wrap"])]))
    run.decide(prompt)
    result = run.play(
        body=lambda task: {"v": task.inputs["v"].upper()},
        wrap=lambda task: {"v": [task.inputs["v"]]},
    )
    assert result.results["each:3"]["collected_results"] == ["A", ["B"], ["C"]]


def test_a_new_node_outside_a_loop_runs_for_its_later_rounds():
    run, _ = in_a_round()
    run.move(plan_of(*EACH, "rate.v -> each.unread", loops=LOOP))
    assert list(run.tasks) == ["rate"]


def test_a_loop_that_has_begun_cannot_be_taken_apart():
    run, _ = in_a_round()
    assert "loops around or above it differ" in run.refusal(plan_of(EACH[0]))


def test_an_agent_may_gain_a_tool_but_not_lose_one():
    def agent(*tools):
        nodes = {"agent": {}} | {id: {"is_only_called": True} for id in tools}
        return plan_of(nodes=nodes, tools={"agent": [Tool(id, id) for id in tools]})

    run = Moving(agent("pay", "look"))
    run.finish("agent", Calling([Call("c1", "pay")]))
    gate = run.wait("pay", "gate")
    assert "one of them is gone" in run.refusal(agent("pay"))
    assert run.move(agent("pay", "look", "mail")).status == "migrated"
    run.decide(gate, value=True)
    run.finish("pay", paid=True)
    assert [each.outputs for each in run.tasks["agent"].results] == [{"paid": True}]


GATED = {"charge": {"branches": ["Yes", "No"], "exits": [], "hidden": ["fee"]}}
FORK = ("charge.Yes -> ask", "charge.No -> decline", "ask -> ship")
OBSTACLES = {
    "ask waits, and is gone": plan_of("charge -> question", nodes=GATED),
    "ask waits, and has another type": retyped(plan_of(*FORK, nodes=GATED), "ask"),
    "as charge has run and kept no fee": plan_of(*FORK, "charge.fee -> log.v", nodes=GATED),
    "as decline has given no value": plan_of(*FORK, "decline.v -> log.v", nodes=GATED),
    "log could never get v, as decline": plan_of(
        *FORK, "decline.v -> log.v", "ask -> log", nodes=GATED
    ),
    "log could never get to, which it requires": plan_of(
        *FORK, "ask -> log", nodes=GATED | {"log": {"required": {"to": "fail"}}}
    ),
    "kept no fee for cost": plan_of(
        *FORK, nodes=GATED, outputs=[OutputBinding("cost", "charge", "fee")]
    ),
    "taken the branch yes, which is gone": plan_of(
        "charge.High -> ask", nodes={"charge": {"branches": ["High"]}}
    ),
    "as another type, and decline depends": retyped(plan_of(*FORK, nodes=GATED), "charge"),
    "debit would repeat what charge has done": plan_of("debit -> ask", "debit.id -> ship.of"),
    "could never get to: the run has no address": plan_of(
        *FORK, nodes=GATED, inputs=[DeclaredInput("address", "ship", "to")]
    ),
    "could never get by, which it requires": plan_of(
        *FORK,
        nodes=GATED | {"ship": {"required": {"by": "fail"}}},
        inputs=[DeclaredInput("carrier", "ship", "by")],
    ),
}


@pytest.mark.parametrize("reason", OBSTACLES)
def test_an_obstacle_is_named(reason):
    old = plan_of(*FORK, nodes=GATED, inputs=[DeclaredInput("to", "ship", "to")])
    run = Moving(old, inputs={"to": "Elm St"})
    run.finish("charge", active_branches=["Yes"])
    run.wait("ask")
    assert reason in run.refusal(OBSTACLES[reason])


def test_new_nodes_on_a_path_that_the_run_did_not_take_are_no_obstacle():
    run = Moving(plan_of(*FORK, nodes=GATED))
    run.finish("charge", active_branches=["Yes"])
    run.wait("ask")
    more = ("decline -> mail", "charge.error -> alert.why", "alert.v -> log.v")
    assert run.move(plan_of(*FORK, *more, nodes=GATED)).status == "migrated"
    assert run.tasks == {}


def test_a_rejection_or_a_failure_must_keep_its_edge():
    nodes = {"ok": {"branches": ["rejected"], "exits": ["rejected"]}}
    run = Moving(plan_of("ok.rejected -> ask", "ok -> pay", "try.error -> ask.why", nodes=nodes))
    run.finish("ok", active_branches=["rejected"])
    run.finish("try", DOWN)
    run.wait("ask")
    unwired = {"ok": {"branches": ["rejected"]}}
    paying = plan_of("ok -> pay", "try.error -> ask.why", nodes=unwired)
    assert "taken the branch rejected" in run.refusal(paying)
    unhandled = plan_of("ok.rejected -> ask", nodes=nodes | {"try": {}})
    assert "try has failed" in run.refusal(unhandled)

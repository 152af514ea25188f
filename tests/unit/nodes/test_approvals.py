"""The panel that a node's settings make."""

import pytest

from flowdrop_temporal.jobs.votes import Panel
from tests.support.jobs import Job

GATED = {"requiresConfirmation": "require"}
ASKERS = [
    ("approval", {}),
    ("confirmation", {}),
    ("choice_input", {"message": "?", "options": ["a"]}),
    ("text_input_interrupt", {"message": "?"}),
    ("form_input", {"message": "?", "schema": {}}),
    ("logger", {"message": "?", **GATED}),
]


@pytest.mark.rule("RT-GATE-13")
@pytest.mark.parametrize(("kind", "config"), ASKERS)
async def test_every_prompt_and_gate_takes_the_settings(kind, config, monkeypatch):
    monkeypatch.setenv("FLOWDROP_VAR_TEAM", "finance")
    approvers = ["group: ${{ vars.TEAM }}", " dana", "dana"]
    asking = {"approvers": approvers, "notify": "chat", "remind_every": 0.01, "expires_in": 60}
    wait = await Job(kind, **config, **asking).run()
    assert wait.panel == Panel(["group:finance", "dana"], notify=["chat"], remind_every=1)
    assert (wait.taken_by, wait.expires_in) == ("FlowDropApproval", 60)


@pytest.mark.parametrize(("kind", "config"), ASKERS[1:])
async def test_without_them_it_is_a_prompt_that_any_release_can_answer(kind, config):
    assert (await Job(kind, **config).run()).taken_by == "FlowDropPrompt"


async def test_a_sites_type_cannot_turn_approvers_off():
    job = Job(
        "confirmation",
        site={"parameters": {}, "confirmation": {"policy": "skip"}},
        approvers=["dana"],
    )
    assert (await job.run()).panel.approvers == ["dana"]


async def test_a_gate_does_not_take_its_nodes_deadline():
    wait = await Job("call_and_wait", url="http://vendor.test", expires_in=5, **GATED).run()
    assert (wait.type, wait.expires_in) == ("gate", 7 * 86400)


@pytest.mark.parametrize("nobody", [[], "", None, [" "]])
async def test_a_wire_that_brings_nobody_does_not_open_it_to_everyone(nobody):
    job = Job("approval", opened=["approvers"])
    assert (await job.error(approvers=nobody)).startswith("validation: approvers")


@pytest.mark.parametrize(
    ("kind", "port"),
    [("approval", "approvers"), ("approval", "required"), ("confirmation", "approvers")],
)
async def test_nor_does_a_wire_that_brings_nothing(kind, port):
    error = await Job(kind, opened=[port]).error()
    assert error.startswith(f"missing-parameter: nothing supplies {port}")


async def test_a_setting_stands_in_for_such_a_wire():
    job = Job("approval", opened=["approvers", "required"], approvers="group:a", required=2)
    assert (await job.run()).panel == Panel(["group:a"], 2)
    assert (await job.run({"approvers": "ann", "required": 1})).panel == Panel(["ann"], 1)


async def test_data_on_the_port_input_does_not_choose_who_decides():
    job = Job("approval", opened=["input"], approvers="group:a", required=2)
    wait = await job.run({"input": {"details": 7, "approvers": ["thief"], "required": 1}})
    assert (wait.details, wait.panel) == (7, Panel(["group:a"], 2))


@pytest.mark.parametrize("again", ["ann", "Ann"])
async def test_an_approval_that_could_never_be_given_fails_at_once(again):
    error = await Job("approval", approvers=["ann", again], required=2).error()
    assert error == "too_few_approvers: required is 2, but only 1 of its approvers can vote"


async def test_details_that_would_leave_no_room_for_votes_are_refused():
    assert (await Job("approval").error(details="x" * 800_000)).startswith("value_too_large")


async def test_no_secret_is_shown(monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", "k7Qw2Zr9xB")
    secret = "${{ secrets.KEY }}"
    wait = await Job("approval", message=secret, details={"key": secret}).run()
    assert (wait.message, wait.details) == ("<secret>", {"key": "<secret>"})
    assert "holds a secret" in await Job("approval", notify=[secret]).error()

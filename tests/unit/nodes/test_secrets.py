"""A secret reaches its node, and nothing that leaves the worker."""

import json
import logging
from typing import Any
from urllib.parse import quote, quote_plus

import pytest

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.jobs.outcomes import Iterating
from flowdrop_temporal.jobs.waits.text import TextWait
from flowdrop_temporal.nodes.context import Context, Stop, WaitFor
from flowdrop_temporal.nodes.decorator import node
from tests.support.jobs import Job

cases = pytest.mark.parametrize
SECRET, REFERENCE = 'hunter/2 "é"', "${{ secrets.api-key }}"


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_API_KEY", SECRET)


def using(action, token=REFERENCE):
    """A job that returns, or raises, what `action` makes of its setting."""

    @node
    def uses(token: Any):
        if isinstance(made := action(token), Exception):
            raise made
        return made

    return Job(uses, token=token)


async def test_a_setting_names_a_secret_and_a_wire_cannot():
    seen = []
    job = using(seen.append, token={"deep": [f"Bearer {REFERENCE}"]})
    await job.outputs()
    await job.outputs(token=REFERENCE)
    assert seen == [{"deep": [f"Bearer {SECRET}"]}, REFERENCE]


async def test_a_secret_that_is_not_set_names_its_variable():
    assert "FLOWDROP_SECRET_UNSET" in await using(str, token="${{secrets.unset}}").error()


@cases(
    "action",
    [
        lambda secret: {"out": [{secret: f"a {secret} b"}]},
        lambda secret: {"out": (quote(secret), quote(secret, safe=""), quote_plus(secret))},
        lambda secret: {"out": [json.dumps(secret), json.dumps(secret, ensure_ascii=False)]},
        lambda secret: {"out": secret.encode()},
        lambda secret: {secret: object()},
        lambda secret: Iterating([secret]),
        lambda secret: Stop({"out": secret}),
        lambda secret: WaitFor(TextWait(message=secret, default=secret, context=[secret])),
        lambda secret: NodeError(secret, details={"sent": secret}),
        lambda secret: NodeError("x" * 3992 + secret),
        lambda secret: KeyError(secret),
        lambda secret: ValueError(secret.encode()),
    ],
)
async def test_a_secret_is_scrubbed_from_every_outcome_and_from_the_log(action, caplog):
    outcome = repr(await using(action).run())
    assert "<secret>" in outcome
    assert "hunter" not in outcome + caplog.text


async def test_a_secret_that_a_node_asks_for_is_scrubbed_too():
    @node
    def asks(context: Context):
        return {"key": (key := context.secret("api.key")), "length": len(key)}

    assert await Job(asks).outputs() == {"key": "<secret>", "length": len(SECRET)}


async def test_the_logger_does_not_log_a_secret(caplog):
    caplog.set_level(logging.DEBUG, "flowdrop_temporal.logger")
    await Job("logger", message={"key": REFERENCE}, channel=REFERENCE).outputs()
    assert caplog.messages[0].endswith("""'<secret>': '{"key":"<secret>"}'""")


async def test_a_secret_in_a_gateway_does_not_change_the_branch_it_names(monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_API_KEY", "ru")
    outputs = await Job("if_else", matchText=REFERENCE).outputs(data="ru")
    assert outputs == {"active_branches": ["True"]}


async def test_a_variable_is_filled_in_shown_and_names_no_secret(monkeypatch):
    monkeypatch.setenv("FLOWDROP_VAR_HOME_REGION", f"north {REFERENCE}")
    job = using(lambda token: {"out": token}, token="${{ vars.home-region }}")
    assert await job.outputs() == {"out": f"north {REFERENCE}"}
    assert await job.outputs(token="${{ vars.home-region }}") == {"out": "${{ vars.home-region }}"}


async def test_a_variable_that_is_not_set_fails_the_job():
    said = await using(str, token="${{ vars.UNSET }}").error()
    assert said == "missing_var: vars.UNSET is not set: give the workers FLOWDROP_VAR_UNSET"


async def test_a_variable_is_checked_against_its_settings_choices_when_the_job_runs(monkeypatch):
    job = Job("text_processor", operation="${{ vars.CASE }}")
    monkeypatch.setenv("FLOWDROP_VAR_CASE", "uppercase")
    assert await job.outputs(text="a") == {"text": "A"}
    monkeypatch.setenv("FLOWDROP_VAR_CASE", "louder")
    assert (await job.error(text="a")).startswith("validation: operation")

"""What becomes of all that a node can return or raise."""

import asyncio
import sys
import threading
from datetime import date

import pytest

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.jobs.outcomes import Completed, Failed
from flowdrop_temporal.nodes.context import Context, Stop
from flowdrop_temporal.nodes.decorator import node
from tests.support.jobs import Job

cases, rule = pytest.mark.parametrize, pytest.mark.rule
HIDDEN, OFF = {"exposed_by_default": False}, {"exposed": False}


def returning(value, **job):
    return Job(node(id="gives")(lambda: value), **job)


def raising(error, **job):
    @node
    def raises():
        raise error

    return Job(raises, **job)


@rule("ERR-1", "ERR-2")
@cases(("marker", "retryable"), [(True, True), (False, False), (1, False), ("yes", False)])
async def test_a_node_error_is_an_outcome_and_is_retryable_only_if_exactly_true(marker, retryable):
    outcome = await raising(NodeError("no", code="mine", retryable=marker, details=[1])).run()
    assert outcome == Failed("no", "mine", retryable, [1], escaped=False)
    assert outcome.retryable is retryable


@rule("ERR-3")
@cases(
    ("error", "message"),
    [
        (KeyError("k"), "KeyError: 'k'"),
        (TimeoutError("its own"), "TimeoutError: its own"),
        (SystemExit(3), "SystemExit: 3"),
        (StopIteration(), "RuntimeError: the node raised StopIteration"),
        (asyncio.CancelledError(), "CancelledError: "),
    ],
)
async def test_any_other_exception_escapes_with_its_cause(error, message, caplog):
    assert await raising(error).run() == Failed(message, "exception", escaped=True)
    assert "Traceback" in caplog.text


@rule("ERR-5", "EXPO-14")
@cases(
    ("stop", "outputs"),
    [(Stop({"why": 1, "h": 2}), {"why": 1}), (Stop(), {}), (Stop("done"), {"result": "done"})],
)
async def test_a_stop_is_a_success(stop, outputs):
    outcome = await raising(stop, site={"outputs": {"h": HIDDEN}}).run()
    assert outcome == Completed(outputs, stop=True)


@rule("ERR-6")
@cases(
    ("leaf", "fault"),
    [(object(), "is of type object"), (sys, "is of type module"), (float("nan"), "is nan")],
)
async def test_an_output_with_no_json_form_is_an_error_that_names_its_place(leaf, fault):
    failure = await returning({"a": {"b": (date.min, leaf)}}).run()
    assert failure.message.startswith(f"the output of it (gives) is not JSON: a.b.1 {fault}")
    assert (failure.retryable, failure.escaped) == (False, False)


@rule("ERR-6")
async def test_what_has_a_json_form_takes_it_and_a_cycle_has_none():
    outputs = await returning({"a": (date(2026, 1, 2), {3}, {4: 5})}).outputs()
    assert outputs == {"a": ["2026-01-02", [3], {"4": 5}]}
    cycle = {}
    cycle["again"] = cycle
    assert "nests more than" in await returning(cycle).error()


@rule("EXPO-11", "EXPO-12", "EXPO-14", "DATA-8")
async def test_hidden_outputs_go_first_and_control_outputs_stay():
    kept = {"undeclared": 1, "active_branches": ["a"], "state_update": {}}
    site = {"outputs": dict.fromkeys(["odd", "huge", "active_branches", "state_update"], HIDDEN)}
    job = returning({"odd": object(), "huge": "x" * 2_000_000, **kept}, site=site)
    assert await job.outputs() == kept


@rule("EXPO-13")
async def test_a_node_can_expose_a_hidden_output_but_not_one_that_is_switched_off():
    ports = {"outputs": [{"id": port, "exposed": True} for port in ("hidden", "off")]}
    site = {"outputs": {"hidden": HIDDEN, "off": OFF}}
    job = returning({"hidden": 1, "off": 2}, site=site, exported=True, ports=ports)
    assert await job.outputs() == {"hidden": 1}


async def test_an_outcome_stays_within_its_limits():
    assert (await returning({"a": "é" * 600}).run(max_bytes=1000)).code == "value_too_large"
    assert len((await raising(NodeError("x" * 10_000)).run()).message) == 4000


async def test_a_node_that_overruns_its_timeout_may_be_retried():
    @node(timeout=0.01)
    async def slow():
        await asyncio.Event().wait()

    assert await Job(slow).run() == Failed("it took more than 0.01 s", "timeout", retryable=True)


async def test_cancelling_a_job_is_not_a_failure_of_its_node():
    started = asyncio.Event()

    @node
    async def endless():
        started.set()
        await asyncio.Event().wait()

    running = asyncio.create_task(Job(endless).run())
    await started.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


async def test_a_plain_function_does_not_block_the_event_loop():
    job = Job(node(id="where")(lambda: threading.get_ident()))
    assert (await job.outputs())["result"] != threading.get_ident()


async def test_a_worker_that_lacks_the_executor_says_so():
    job = returning({})
    job.nodes = {}
    failure = await job.run()
    assert (failure.code, failure.escaped) == ("executor_missing", True)
    assert "python:gives" in failure.message


async def test_the_idempotency_key_outlasts_a_retry_but_not_a_round():
    @node
    def keyed(context: Context):
        return {"key": context.idempotency_key}

    job = Job(keyed)
    assert await job.run() == await job.run(attempt=2) != await job.run(repeat=1)

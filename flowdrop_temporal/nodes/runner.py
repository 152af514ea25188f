"""Runs one task: resolve the parameters, pass the gate, call the node, make its outcome safe.

Whatever the node does, this returns an `Outcome` that is JSON, holds no secret and fits in a
message, so that the engine and not Temporal decides what a failure means.
"""

import asyncio
import contextvars
import dataclasses
import inspect
import logging
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from flowdrop_temporal import telemetry
from flowdrop_temporal.errors import NodeError
from flowdrop_temporal.graph.jobs import (
    Completed,
    Failed,
    Iterating,
    Outcome,
    RunInfo,
    Skipped,
    Task,
    Waiting,
)
from flowdrop_temporal.graph.plan import STUB, Step
from flowdrop_temporal.limits import too_large
from flowdrop_temporal.nodes.context import Called, Context, Interrupt, Stop
from flowdrop_temporal.nodes.contract import RESULT_PORT, Node, has_fields
from flowdrop_temporal.nodes.gate import require_consent
from flowdrop_temporal.nodes.parameters import resolve
from flowdrop_temporal.nodes.secrets import Secrets
from flowdrop_temporal.outbound import Outbound
from flowdrop_temporal.settings import Settings
from flowdrop_temporal.values import MAX_DEPTH, Json, NotJsonError, check, dumps

logger = logging.getLogger(__name__)

MAX_MESSAGE = 4000
"""Characters of a failure's message that are kept."""

MAX_THREADS = 1000
"""For plain functions, started as needed. The event loop's own pool has only a few, so that some
slow jobs would hold up the quick ones until those timed out."""

CONTROL_OUTPUTS = ("active_branches", "state_update")


class JobRunner:
    def __init__(self, nodes: Mapping[str, Node[..., Any]], settings: Settings) -> None:
        """`nodes` are keyed by executor."""
        self._nodes = nodes
        self._settings = settings
        self._threads = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="flowdrop-node")
        self._outbound = Outbound.of(settings)

    async def aclose(self) -> None:
        self._threads.shutdown(wait=False)
        await self._outbound.aclose()

    async def run(self, run: RunInfo, task: Task) -> Outcome:
        context = Context(run, task, self._settings, self._outbound, Secrets())
        with telemetry.job_span(run, task) as span:
            outcome = _made_safe(await self._attempt(context), context)
            if isinstance(outcome, Waiting):
                outcome = dataclasses.replace(outcome, traceparent=telemetry.traceparent())
            elif isinstance(outcome, Failed):
                telemetry.mark_failed(span, outcome.code)
            return outcome

    async def _attempt(self, context: Context) -> Outcome:
        step = context.task.step
        limit = asyncio.timeout(step.timeout)
        try:
            async with limit:
                return await self._execute(context)
        except Interrupt as interrupt:
            return interrupt.waiting
        except Called:
            return Completed()
        except Stop as stop:
            return Completed(_exposed(_spread(stop.outputs), step), stop=True)
        except NodeError as error:
            return Failed(str(error), error.code, error.retryable, error.details)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (current := asyncio.current_task()) and current.cancelling():
                raise  # we are being cancelled, rather than something that the node awaited
            if limit.expired():
                return Failed(f"it took more than {step.timeout:g} s", "timeout", retryable=True)
            logger.error(
                "Node %r of run %r raised:\n%s",
                step.id,
                context.run_id,
                context.secrets.scrub("".join(traceback.format_exception(error))),
            )
            return Failed(f"{type(error).__name__}: {error}", "exception", escaped=True)

    async def _execute(self, context: Context) -> Outcome:
        task, step = context.task, context.task.step
        if step.executor == STUB:
            return Completed(step.settings["outputs"])
        if not (node := self._nodes.get(step.executor)):
            message = f"this worker lacks the executor {step.executor}: pass its @node to it"
            return Failed(message, "executor_missing", escaped=True)

        values = resolve(step, task.inputs, node.type.parameters, context.secrets)
        if values is None:
            return Skipped()
        require_consent(task, values)

        arguments = _arguments(node, values, context)
        if inspect.iscoroutinefunction(node.function):
            returned = await node.function(**arguments)
        else:
            returned = await asyncio.get_running_loop().run_in_executor(
                self._threads, contextvars.copy_context().run, _call, node.function, arguments
            )
        if inspect.isawaitable(returned):  # an async function under a plain decorator
            returned = await returned
        if isinstance(returned, Iterating):
            return returned
        return Completed(_exposed(_by_port(node, returned), step))


def _call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    try:
        return function(**arguments)
    except StopIteration as error:  # a future cannot hold one, and would never finish
        raise RuntimeError("the node raised StopIteration") from error


def _arguments(node: Node[..., Any], values: dict[str, Json], context: Context) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for port, value in values.items():
        if argument := node.arguments.get(port):
            try:
                arguments[argument.name] = argument.adapter.validate_python(value)
            except ValidationError as error:  # a model's own validators go beyond its schema
                raise NodeError(f"{port}: {error.errors()[0]['msg']}", code="validation") from None
    if node.context_argument:
        dynamic = {port: values[port] for port in context.task.step.dynamic if port in values}
        arguments[node.context_argument] = dataclasses.replace(context, dynamic=dynamic)
    return arguments


def _by_port(node: Node[..., Any], returned: object) -> Mapping[str, object]:
    if node.returns_one_value:
        return {RESULT_PORT: returned}
    if node.type.outputs and has_fields(type(returned)):
        return {name: getattr(returned, name) for name in node.type.outputs}
    return _spread(returned)


def _spread(returned: object) -> Mapping[str, object]:
    """Over the ports that the value itself names, where no hint does."""
    if isinstance(returned, BaseModel):
        return dict(returned)
    if dataclasses.is_dataclass(returned):
        return {field.name: getattr(returned, field.name) for field in dataclasses.fields(returned)}
    if isinstance(returned, Mapping):
        return returned
    return {} if returned is None else {RESULT_PORT: returned}


def _exposed(outputs: Mapping[str, object], step: Step) -> dict[str, Json]:
    """EXPO-14: hidden outputs go before anything else sees them. Control outputs stay (EXPO-12)."""
    return {p: v for p, v in outputs.items() if p in CONTROL_OUTPUTS or p not in step.hidden}


def _jsonable(value: object) -> Json:
    """Models, dates, tuples and the like have a JSON form. Anything else is an error (ERR-6)."""
    try:
        check(value, max_depth=MAX_DEPTH + 1)
    except NotJsonError:
        check(value := _converted(value, depth=0), max_depth=MAX_DEPTH + 1)
    return value


def _converted(value: object, depth: int) -> object:
    """Leaf by leaf, so that one with no JSON form stays where `check` can name it."""
    if depth > MAX_DEPTH + 1:
        raise NotJsonError(f"it nests more than {MAX_DEPTH} levels deep")
    if isinstance(value, list | tuple):
        return [_converted(item, depth + 1) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _converted(item, depth + 1) for key, item in value.items()}
    try:
        return to_jsonable_python(value, inf_nan_mode="constants")
    except Exception:  # a model's own serializer can raise anything
        return value


def _made_safe(outcome: Outcome, context: Context) -> Outcome:
    step, limit = context.task.step, context.run.max_bytes

    def clean(value: object) -> Json:
        return context.secrets.scrub(_jsonable(value))

    try:
        match outcome:
            case Completed():
                outputs, taken = clean(outcome.outputs), outcome.outputs.get("active_branches")
                if isinstance(taken, list) and all(name in step.branches for name in taken):
                    outputs = outputs | {
                        "active_branches": taken
                    }  # port names, which route the run
                outcome = dataclasses.replace(outcome, outputs=outputs)
            case Iterating():
                outcome = Iterating(clean(outcome.items))
            case Failed():
                outcome = dataclasses.replace(
                    outcome,
                    message=clean(outcome.message)[:MAX_MESSAGE],
                    code=str(outcome.code),
                    retryable=outcome.retryable is True,  # ERR-2
                    details=clean(outcome.details),
                )
            case Waiting(type="gate"):
                pass  # RT-GATE-12: it shows wired values alone, and its digest must stay whole
            case Waiting():
                shown = ("message", "schema", "options", "default", "context")
                changes = {name: clean(getattr(outcome, name)) for name in shown}
                if child := outcome.child:
                    changes["child"] = dataclasses.replace(
                        child, inputs=clean(child.inputs), message=clean(child.message)
                    )
                outcome = dataclasses.replace(outcome, **changes)
        size = len(dumps(outcome))
    except ValueError as error:
        message = f"the output of {step.id} ({step.type}) is not JSON: {error}"
        return Failed(context.secrets.scrub(message)[:MAX_MESSAGE], "output_not_json")
    if size > limit:
        return Failed(too_large("its output", size, limit), "value_too_large")
    return outcome

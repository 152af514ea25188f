"""Runs one task: resolve the parameters, pass the gate, call the node, make its outcome safe.

Whatever the node does, this returns an `Outcome`, so that the engine and not Temporal decides
what a failure means.
"""

import asyncio
import contextvars
import dataclasses
import inspect
import logging
import math
import time
import traceback
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from pydantic import ValidationError

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.timer_ids import timer_id
from flowdrop_temporal.core.values import PortValues
from flowdrop_temporal.graph.plan import STUB, PlanNode
from flowdrop_temporal.jobs.artifacts import ARTIFACTS
from flowdrop_temporal.jobs.outcomes import Calling, Completed, Failed, Iterating, Skipped
from flowdrop_temporal.jobs.tasks import Outcome, RunInfo, Task
from flowdrop_temporal.jobs.waits import Wait
from flowdrop_temporal.jobs.waits.rate_limit import RateLimitWait
from flowdrop_temporal.jobs.waits.timer import TimerWait
from flowdrop_temporal.nodes.context import Called, Context, Stop, WaitFor
from flowdrop_temporal.nodes.decorator import Executor
from flowdrop_temporal.nodes.exits import timed_out, with_exit
from flowdrop_temporal.nodes.gate import require_consent
from flowdrop_temporal.nodes.mcp.servers import McpServers
from flowdrop_temporal.nodes.models.connections import Models
from flowdrop_temporal.nodes.models.question import Progress
from flowdrop_temporal.nodes.outcomes import as_json, by_port, exposed, made_safe, not_json, spread
from flowdrop_temporal.nodes.parameters import resolve
from flowdrop_temporal.nodes.secrets.decoys import find_derived, takes_decoys
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets
from flowdrop_temporal.nodes.secrets.masking import restored
from flowdrop_temporal.outbound import Outbound
from flowdrop_temporal.settings import Settings
from flowdrop_temporal.telemetry import traces

logger = logging.getLogger(__name__)

MAX_THREADS = 1000
"""The most threads for nodes that are not `async`. They are started as needed. The event loop's own
pool has so few that slow jobs would hold up quick ones until those timed out.
"""

_DATA = (dict, list, str, int)  # most results, for which `isawaitable` is slow to say no

_has_own_thread = contextvars.ContextVar("has_own_thread", default=False)


class JobRunner:
    """Runs the jobs of one worker, and owns the threads and the HTTP client that they share."""

    def __init__(self, executors: Mapping[str, Executor[..., Any]], settings: Settings) -> None:
        """`executors` are keyed by their names."""
        self._executors = executors
        self._settings = settings
        self._threads = _new_threads()
        self._outbound = Outbound.of(settings)
        self._models = Models(settings.models)
        self._mcp_servers = McpServers(settings.mcp_servers, settings.egress_proxy)

    @property
    def settings(self) -> Settings:
        return self._settings

    async def aclose(self) -> None:
        """Ends its threads and connections. A later worker's jobs start new ones."""
        self._threads.shutdown(wait=False)
        self._threads = _new_threads()
        await self._outbound.aclose()
        await self._models.aclose()
        await self._mcp_servers.aclose()

    def is_plain(self, node: PlanNode) -> bool:
        """Whether its node is a plain function, which is never called on the worker's loop."""
        executor = self._executors.get(node.executor)
        return executor is not None and executor.is_plain

    async def in_one_thread(self, jobs: Coroutine[Any, Any, None]) -> None:
        """Await `jobs` in a thread, where `run` calls plain functions with no further thread."""
        context = contextvars.copy_context()
        context.run(_has_own_thread.set, True)
        await asyncio.wrap_future(self._threads.submit(context.run, asyncio.run, jobs))

    async def run(self, run: RunInfo, task: Task, progress: Progress | None = None) -> Outcome:
        """`progress` gets the text of a model's reply while the task runs."""
        context = Context(
            run,
            task,
            self._settings,
            self._outbound,
            Secrets(run.mask_key),
            models=self._models,
            mcp_servers=self._mcp_servers,
            progress=progress or Progress(),
        )
        with traces.job_span(run, task) as span:
            executor, outcome = (
                self._executors.get(task.node.executor),
                await self._attempt(context),
            )
            if context.secrets.are_known and executor and takes_decoys(executor):
                try:
                    trial = partial(self._attempt, is_logged=False)
                    outcome = await find_derived(outcome, context, trial)
                except NodeError as error:
                    outcome = _failed(error)
                except ValueError as error:  # a number too long to write out
                    outcome = not_json(error, context)
            outcome = made_safe(outcome, context, executor)
            if context.progress.usage and isinstance(outcome, Completed | Failed):
                outcome = dataclasses.replace(outcome, usage=context.progress.usage)
            if isinstance(outcome, Wait):
                outcome = dataclasses.replace(outcome, traceparent=traces.traceparent())
            elif isinstance(outcome, Failed):
                traces.mark_failed(span, outcome.code)
            return outcome

    async def _attempt(self, context: Context, *, is_logged: bool = True) -> Outcome:
        return as_json(await self._caught(context, is_logged), context)

    async def _caught(self, context: Context, is_logged: bool) -> Outcome:
        node = context.task.node
        limit = asyncio.timeout(node.timeout)
        try:
            async with limit:
                return await self._execute(context)
        except WaitFor as interrupt:
            waiting = interrupt.waiting
            if isinstance(waiting, TimerWait | RateLimitWait):
                waiting = dataclasses.replace(waiting, id=timer_id(context.run_id, waiting.id))
            return with_exit(waiting, context.task)
        except Called:
            return Completed()
        except Stop as stop:
            return Completed(exposed(spread(stop.outputs), node), stop=True)
        except NodeError as error:
            return _failed(error)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (current := asyncio.current_task()) and current.cancelling():
                raise  # we are being cancelled, rather than something that the node awaited
            if limit.expired():
                return _failed(_too_slow(node))
            if is_logged:
                trace = context.secrets.scrub("".join(traceback.format_exception(error)))
                logger.error("Node %r of run %r raised:\n%s", node.id, context.run_id, trace)
            return Failed(f"{type(error).__name__}: {error}", "exception", escaped=True)

    async def _execute(self, context: Context) -> Outcome:
        node = context.task.node
        if node.executor == STUB:
            return Completed(node.settings["outputs"])
        if not (executor := self._executors.get(node.executor)):
            message = f"this worker lacks the executor {node.executor}: pass its @node to it"
            return Failed(message, "executor_missing", escaped=True)

        if expired := timed_out(context.task):
            return expired
        task = restored(context.task, context.secrets)
        values = resolve(node, task.inputs, executor.type.parameters, context.secrets)
        if values is None:
            return Skipped()
        require_consent(task, values, context)
        if task.only_asks:
            return Completed()

        arguments = _arguments(executor, values, context, task)
        if executor.is_async:
            returned = await executor.function(**arguments)
        elif _has_own_thread.get():
            began, returned = time.monotonic(), _call(executor.function, arguments)
            if time.monotonic() - began > node.timeout:  # nothing could cut it short
                raise _too_slow(node)
        else:
            returned = await asyncio.get_running_loop().run_in_executor(
                self._threads, contextvars.copy_context().run, _call, executor.function, arguments
            )
        if not isinstance(returned, _DATA) and inspect.isawaitable(returned):
            # It is an async function under a plain decorator.
            returned = await returned
        if isinstance(returned, Iterating | Calling):
            return returned
        outputs = by_port(executor, returned)
        artifacts = (
            {ARTIFACTS: outputs[ARTIFACTS]} if task.call_path and ARTIFACTS in outputs else {}
        )
        return Completed(exposed(outputs, node) | artifacts)


def _new_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="flowdrop-node")


def _failed(error: NodeError) -> Failed:
    is_delay = isinstance(error.retry_after, int | float) and 0 < error.retry_after < math.inf
    delay = error.retry_after if is_delay else None
    return Failed(str(error), error.code, error.retryable, error.details, retry_after=delay)


def _too_slow(node: PlanNode) -> NodeError:
    return NodeError(f"it took more than {node.timeout:g} s", code="timeout", retryable=True)


def _call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    try:
        return function(**arguments)
    except StopIteration as error:  # a future cannot hold one, and would never finish
        raise RuntimeError("the node raised StopIteration") from error


def _arguments(
    executor: Executor[..., Any], values: PortValues, context: Context, task: Task
) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for port, value in values.items():
        if argument := executor.arguments.get(port):
            try:
                arguments[argument.name] = argument.adapter.validate_python(value)
            except ValidationError as error:  # a model's own validators go beyond its schema
                raise NodeError(f"{port}: {error.errors()[0]['msg']}", code="validation") from None
    if executor.context_argument:
        dynamic = {port: values[port] for port in context.task.node.dynamic if port in values}
        arguments[executor.context_argument] = dataclasses.replace(
            context, task=task, dynamic=dynamic
        )
    return arguments

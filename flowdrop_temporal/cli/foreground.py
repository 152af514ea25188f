"""Follows a run at the terminal until it ends, with a worker and a task queue just for it."""

import asyncio
import shlex
import socket
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from temporalio.client import WorkflowFailureError

from flowdrop_temporal.cli import hosting
from flowdrop_temporal.cli.keyboard import Keyboard
from flowdrop_temporal.cli.limits import wait_in_words
from flowdrop_temporal.cli.output import say, show_json, show_result
from flowdrop_temporal.cli.progress import Progress
from flowdrop_temporal.cli.prompts import Prompter
from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.descendants import exists, started_items
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.lines import commands_queue, has_limits
from flowdrop_temporal.client.records import Delta, Event
from flowdrop_temporal.client.run import Run, paused_in_temporal
from flowdrop_temporal.client.ui_links import ui_link
from flowdrop_temporal.core.errors import FlowDropError, NotFoundError, UnavailableError
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.verdicts import CLOSING_EVENTS
from flowdrop_temporal.jobs.waits import KINDS, Wait
from flowdrop_temporal.protocol.events import mailbox_id
from flowdrop_temporal.protocol.names import (
    INLINE_MAILBOX_WORKFLOW,
    MAILBOX_WORKFLOW,
    OWN_QUEUE,
    WEBHOOKS_WORKFLOW,
)

EXIT_STATUSES = {"completed": 0, "cancelled": 3}
INTERRUPTED = 130


@dataclass(frozen=True)
class ForegroundOptions:
    """The values of `--json`, `--answer` and `--port`."""

    as_json: bool
    answers: list[str] = field(default_factory=list)
    port: int | None = None


async def run_in_foreground(
    flowdrop: FlowDrop,
    id: str,
    plan: Plan,
    start: Callable[[], Awaitable[None]],
    how: ForegroundOptions,
) -> int:
    """Start the run, or take it up where it was left, and return the command's exit status."""
    run, is_new = flowdrop.run(id), True
    flowdrop.task_queue = f"{OWN_QUEUE}{uuid.uuid4()}"
    with suppress(NotFoundError):
        launch = await run.launch()
        summary = await run.summary()
        flowdrop.task_queue = summary.task_queue
        flowdrop.public_url, plan, is_new = launch.callback_base, launch.plan, False
        if summary.is_over:
            say("This run has ended, and is only shown. For a new one, choose another --id.")
        else:
            say("This run exists, so it goes on with the workflow and inputs that it began with.")

    stop = hosting.stop_signal()
    async with hosted(flowdrop, plan, how.port):
        if is_new:
            await start()
        say(f"Run {id}", "bold")
        if link := ui_link(flowdrop, id):
            say(link, "dim")

        try:
            with Progress(plan) as progress:
                watching = asyncio.create_task(_show(flowdrop, run, progress, how.answers))
                stopping = asyncio.create_task(stop.wait())
                await asyncio.wait([watching, stopping], return_when=asyncio.FIRST_COMPLETED)
                stopping.cancel()
            if not watching.done():
                watching.cancel()
                await asyncio.wait([watching])
                say(_how_to_go_on(id))
                say("Jobs in flight finish first. Ctrl-C again stops at once.", "dim")
                if how.as_json:
                    left = {"error": _how_to_go_on(id), "error_code": "STOPPED", "execution_id": id}
                    show_json({"success": False, **left})
                return INTERRUPTED
            watching.result()
        except FlowDropError:
            say(_how_to_go_on(id))
            raise
        result = await run.result()
    (show_json if how.as_json else show_result)(result)
    return EXIT_STATUSES.get(result.status, 1)


@asynccontextmanager
async def hosted(flowdrop: FlowDrop, plan: Plan, port: int | None) -> AsyncIterator[None]:
    """Run a worker on the client's task queue, and the callback route if the plan needs it."""
    async with AsyncExitStack() as stack:
        if flowdrop.task_queue.startswith(OWN_QUEUE):  # a shared queue has its own workers
            if calls_back(plan) and (listener := _listener(flowdrop, port)):
                from flowdrop_temporal.api.app import callback_app

                flowdrop.public_url = flowdrop.public_url or hosting.url_of(listener)
                await stack.enter_async_context(hosting.serving(callback_app(flowdrop), listener))
            if has_limits(plan):
                lines = commands_queue(flowdrop.settings.task_queue)
                await stack.enter_async_context(hosting.new_worker(flowdrop, lines))
            await stack.enter_async_context(hosting.new_worker(flowdrop))
        yield


async def _show(flowdrop: FlowDrop, run: Run, progress: Progress, answers: list[str]) -> None:
    async def show(event: Event | Delta) -> None:
        if isinstance(event, Delta):
            progress.show_text(event)
        elif event.run_id == run.id:
            progress.show(event)

    await watch(flowdrop, run, Prompter(flowdrop, answers, progress.hidden, Keyboard()), show)


async def watch(
    flowdrop: FlowDrop,
    root: Run,
    prompter: Prompter,
    show: Callable[[Event | Delta], Awaitable[None]],
    *,
    with_items: bool = False,
) -> None:
    """Follow the run and all that it started until they end, since only our worker serves them.

    The items of a `map` are followed only `with_items`. Otherwise their prompts stay in the inbox.
    """
    interrupts: list[str] = []
    waits_for_events: list[str] = []

    async def follow(run: Run) -> None:
        prompts: dict[str, asyncio.Task[None]] = {}
        async for event in run.stream():
            await show(event)
            if event.type not in ("interrupt.created", *CLOSING_EVENTS):
                continue
            id, kind = (
                event.data["interrupt_id"],
                KINDS.get(event.data.get("interrupt_type", ""), Wait),
            )
            if event.type != "interrupt.created":
                if id in prompts:
                    prompts.pop(id).cancel()
            elif child := event.data.get("child_run_id"):
                group.create_task(follow_child(flowdrop.run(child)))
                if with_items:
                    prompts[id] = group.create_task(find_items(child))
            elif kind.answered_by == "retry":
                say(
                    f"A job is held. To run it again: flowdrop-temporal retry {shlex.quote(run.id)}"
                )
            elif kind.workflow_type:
                interrupts.append(id)
                if kind.answered_by == "person":
                    prompts[id] = group.create_task(prompter.answer_prompt(id))
                elif kind.answered_by == "event":
                    waits_for_events.append(id)
                    await _tell_if_kept_elsewhere(flowdrop, id)
        for prompt in prompts.values():
            prompt.cancel()
        if compensation := (await run.result()).metadata.get("compensation_run_id"):
            say(f"Compensating, as the run {compensation}")
            await follow(flowdrop.run(compensation))

    async def follow_child(run: Run) -> None:
        with suppress(NotFoundError):  # the child did not start, which its parent reports
            await follow(run)

    async def find_items(child_id: str) -> None:
        found: set[str] = set()
        while not await exists(flowdrop.run(child_id)):  # a map is no run
            with suppress(NotFoundError):  # it has not started yet
                async for id in started_items(flowdrop.client, child_id, follow=True):
                    if id not in found:
                        found.add(id)
                        group.create_task(follow_child(flowdrop.run(id)))
            await asyncio.sleep(0.25)

    try:
        async with asyncio.TaskGroup() as group:
            telling = group.create_task(_tell_of_silent_waits(flowdrop, root))
            await follow(root)
            telling.cancel()
    except* FlowDropError as errors:
        raise errors.exceptions[0] from None
    for id in interrupts[-20:]:
        await flowdrop.interrupt(id)  # reading waits for an interrupt that is about to close
    if waits_for_events:
        await _let_mailboxes_close(flowdrop)
    if flowdrop.settings.webhook_url:
        await _let_webhooks_go_out(flowdrop)


async def _tell_of_silent_waits(flowdrop: FlowDrop, run: Run) -> None:
    """Say when Temporal pauses the run or it has no place. No event does, so it seems to hang."""
    was_paused = was_in_line = False
    while True:
        await asyncio.sleep(2)
        summary = await run.summary()
        if summary.awaits_place and not was_in_line:
            say(await wait_in_words(flowdrop, run.id), "yellow")
        is_paused, was_in_line = summary.paused_by == "temporal", summary.awaits_place
        if is_paused and not was_paused:
            say(paused_in_temporal(run.id), "yellow")
        was_paused = is_paused


async def _tell_if_kept_elsewhere(flowdrop: FlowDrop, interrupt_id: str) -> None:
    """Warn if the key's mailbox is on another task queue, which our worker does not poll.

    A mailbox stays on the task queue of whoever used its key first.
    """
    with suppress(NotFoundError):
        key = (await flowdrop.interrupt(interrupt_id))["context"]["key"]
        handle = rpc.handle(flowdrop.client, mailbox_id(key))
        mailbox = await rpc.describe(
            handle, (MAILBOX_WORKFLOW, INLINE_MAILBOX_WORKFLOW), "no mailbox"
        )
        if not mailbox.close_time and mailbox.task_queue != flowdrop.task_queue:
            worker = worker_command(mailbox.task_queue)
            say(f"This key's events are on another task queue. If it has no worker: {worker}")


async def _let_mailboxes_close(flowdrop: FlowDrop) -> None:
    """Wait briefly for mailboxes to close, since this task queue is about to lose its worker.

    A mailbox left open here would hold up the next job that waits for its key.
    """
    query = f"TaskQueue = '{flowdrop.task_queue}' AND WorkflowType = '{MAILBOX_WORKFLOW}'"
    if not flowdrop.task_queue.startswith(OWN_QUEUE):
        return
    with suppress(TimeoutError, WorkflowFailureError):  # a mailbox has more events or waiters
        async with asyncio.timeout(3):
            async for each in flowdrop.client.list_workflows(query):
                await flowdrop.client.get_workflow_handle(each.id).result()


async def _let_webhooks_go_out(flowdrop: FlowDrop) -> None:
    query = f"TaskQueue = '{flowdrop.task_queue}' AND WorkflowType = '{WEBHOOKS_WORKFLOW}'"
    if not flowdrop.task_queue.startswith(OWN_QUEUE):
        return
    try:
        async with asyncio.timeout(20):
            with rpc.translated():
                async for each in flowdrop.client.list_workflows(query):
                    await rpc.result(rpc.handle(flowdrop.client, each.id))
    except TimeoutError:
        again = worker_command(flowdrop.task_queue)
        say(f"warning: webhooks are still undelivered. To go on trying: {again}", "yellow")


def worker_command(task_queue: str) -> str:
    return f"FLOWDROP_TASK_QUEUE={shlex.quote(task_queue)} flowdrop-temporal worker"


def calls_back(plan: Plan) -> bool:
    nodes = (node for each in (plan, *plan.children.values()) for node in each.nodes)
    return any(node.executor == "flowdrop_interrupt:call_and_wait" for node in nodes)


def _listener(flowdrop: FlowDrop, port: int | None) -> socket.socket | None:
    """A socket for callbacks, on `--port` or the port of a loopback callback address."""
    address = urlsplit(flowdrop.public_url or "http://127.0.0.1:0")
    if port is not None:
        return hosting.listen("127.0.0.1", port)
    if address.hostname not in ("127.0.0.1", "localhost") or address.port is None:
        return None
    try:
        return hosting.listen("127.0.0.1", address.port)
    except UnavailableError:
        if not flowdrop.settings.public_url:
            raise
        return None  # `serve` is listening there, and can take any run's callbacks


def _how_to_go_on(id: str) -> str:
    """Advise the same command, but without its answers, which would now go to other prompts."""
    command, words = ["flowdrop-temporal"], iter(sys.argv[1:])
    for word in words:
        if word in ("--answer", "--id"):
            next(words, None)
        elif not word.startswith(("--answer=", "--id=")):
            command.append(word)
    return f"The run is intact. To carry on: {shlex.join([*command, '--id', id])}"

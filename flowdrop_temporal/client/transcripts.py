"""A turn as people read it: what was said, asked and answered, and a log of its jobs."""

from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Literal, NotRequired, TypedDict

from temporalio.client import Client

from flowdrop_temporal.client.descendants import asks_below, exists, started_items
from flowdrop_temporal.client.executions import Executions
from flowdrop_temporal.client.records import Event
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.client.stored_interrupts import StoredInterrupts
from flowdrop_temporal.core.errors import NotFoundError, NoWorkerError
from flowdrop_temporal.core.values import Json, JsonObject, dumps
from flowdrop_temporal.engine.report import RunResult, iso
from flowdrop_temporal.graph.plan import Plan, PlanNode
from flowdrop_temporal.jobs.keys import key_under
from flowdrop_temporal.jobs.memory import MAX_BYTES
from flowdrop_temporal.jobs.waits import KINDS, Wait
from flowdrop_temporal.nodes.conversations import as_content
from flowdrop_temporal.protocol.memory import Turn
from flowdrop_temporal.protocol.runs import Launch

MAX_LOGS = 200
"""The most lines of log in one turn. The run's own events have the rest."""

MAX_ITEMS = 100
"""The most runs of one `map` whose prompts are in a turn. Each costs a query at every read."""

LINES_IN_A_TURN = 1_000_000
MAX_TURN_BYTES = MAX_BYTES - 10_000

_LOGGED = {"job.completed": "info", "job.retrying": "warning", "job.failed": "error"}

Role = Literal["user", "assistant", "system", "log"]


class Line(TypedDict):
    """One message of a session. A prompt is the assistant's, and has `interrupt`."""

    id: str  # a UUID
    number: int  # it grows through the session, with gaps
    role: Role
    content: str
    time: str  # it grows through a turn, so that it can serve as a cursor
    run_id: str
    node_id: NotRequired[str]
    label: NotRequired[str]
    node_type: NotRequired[str]
    level: NotRequired[str]
    interrupt: NotRequired[JsonObject]  # as in INT-22
    artifacts: NotRequired[list[Json]]  # RT-TOOL-4


def opening_id(run_key: str) -> str:
    return key_under(run_key, "opening")


def opening(turn: Turn, content: str) -> Line:
    """The user's message, with which a turn begins."""
    return Line(
        id=opening_id(turn.key),
        number=turn.number * LINES_IN_A_TURN,
        role="user",
        content=content,
        time=_written(datetime.fromtimestamp(turn.at, UTC)),
        run_id=turn.run_id,
    )


def message_of(launch: Launch) -> str:
    """What the user said: the launch's message, or else its inputs."""
    given = launch.state or launch
    if given.message is None and (inputs := given.inputs):
        return as_content(next(iter(inputs.values())) if len(inputs) == 1 else inputs)
    return given.message or ""


def brings_reply(event: Event, node: PlanNode | None) -> bool:
    """Whether the run has one more reply with this event of this node."""
    is_replying = node is not None and node.reply and "message" not in node.hidden
    return is_replying and event.type == "job.completed"


def answer_of(result: RunResult, plan: Plan) -> str:
    """What a run with no `chat_output` has to say: its outputs, or else its `text_output`."""
    shown = [node.id for node in plan.nodes if node.executor.endswith(":text_output")]
    values = result.outputs or {id: result.results.get(id, {}).get("text") for id in shown}
    names = {as_content(value): name for name, value in values.items() if value not in (None, "")}
    return "\n\n".join(text if len(names) == 1 else f"{n}: {text}" for text, n in names.items())


def failure_of(result: RunResult) -> str:
    """Why the turn did not complete."""
    if result.status == "cancelled":
        reason = result.metadata.get("reason")
        return f"The turn was stopped: {reason}" if reason else "The turn was stopped."
    error = result.metadata.get("error") or {"message": result.status, "node_id": None}
    place = f" at {error['node_id']}" if error["node_id"] else ""
    return f"The turn failed{place}: {error['message']}"


class Transcripts:
    """Derives the lines of a turn from its run, which may be open."""

    def __init__(self, client: Client) -> None:
        self._executions, self._interrupts = Executions(client), StoredInterrupts(client)

    def run(self, id: str) -> Run:
        return Run(self._executions, id)

    async def lines(self, turn: Turn, *, is_bare: bool = False) -> list[Line]:
        """The turn so far. An open one needs a worker, unless only the user's message is wanted."""
        run = self.run(turn.run_id)
        launch = await run.launch()
        lines = [opening(turn, message_of(launch))]
        if not is_bare:
            lines += await self._work(turn, run, launch)
        for earlier, line in pairwise(lines):
            line["number"] = earlier["number"] + 1
            # Events share a time, and the launcher's clock may be ahead of Temporal's.
            soonest = datetime.fromisoformat(earlier["time"]) + timedelta(microseconds=1)
            line["time"] = _written(max(soonest, datetime.fromisoformat(line["time"])))
        return lines

    async def _work(self, turn: Turn, run: Run, launch: Launch) -> list[Line]:
        plan, is_closed = launch.plan, (await run.summary()).is_over
        events = [event async for event in run.events(follow=False)]
        result = await run.result_so_far()
        nodes, replies = {node.id: node for node in launch.all_nodes}, iter(result.replies)
        lines, logs, looks_below = [], 0, asks_below(plan)
        for event in events:
            node = nodes.get(event.data.get("node_id", ""))
            if node and event.type in _LOGGED and (logs := logs + 1) <= MAX_LOGS:
                why = event.data.get("message") or event.data.get("code")
                text = f"{node.label}: {event.type.removeprefix('job.')}{f': {why}' if why else ''}"
                line = _line(turn, event, "log", text)
                about: Line = line | {"label": node.label, "node_type": node.type}
                lines.append(about | {"level": _LOGGED[event.type]})
            if brings_reply(event, node) and (text := as_content(next(replies, ""))):
                lines.append(_line(turn, event, "assistant", text))
            if event.type == "run.paused":
                lines.append(_line(turn, event, "system", "The turn is paused."))
            if looks_below or "child_run_id" not in event.data:
                lines += await self._prompts(turn, event)
        lines.sort(key=lambda line: line["time"])  # a sub-workflow's prompts come later
        if is_closed or (events and events[-1].type == "run.completed"):
            last = events[-1].time if events else iso(turn.at)
            _conclude(lines, turn, Event(0, "end", last, run.id, {}), result, plan)
        return lines

    async def _prompts(self, turn: Turn, event: Event) -> list[Line]:
        """What the wait that this event opens asks of a person, also through a sub-workflow."""
        if event.type != "interrupt.created":
            return []
        # A map may not have started yet, and an interrupt may be past retention.
        with suppress(NotFoundError, NoWorkerError):
            if child := event.data.get("child_run_id"):
                ids = await self._started(child)
                return [line for id in ids for line in await self._prompts_of(turn, id)]
            kind = KINDS.get(event.data.get("interrupt_type", ""), Wait)
            if kind.answered_by == "retry":
                held = f"{event.data['node_id']} failed, and is held until its run is retried."
                return [_line(turn, event, "system", held)]
            if kind.answered_by == "person":
                prompt = (await self._interrupts.load(event.data["interrupt_id"])).published()
                line = _line(turn, event, "assistant", prompt["message"] or "")
                return [line | {"interrupt": dict(prompt)}]
        return []

    async def _prompts_of(self, turn: Turn, child_id: str) -> list[Line]:
        # A sub-workflow may be erased or past retention, or have outlived its last worker.
        with suppress(NotFoundError, NoWorkerError):
            events = [each async for each in self.run(child_id).events(follow=False)]
            return [line for each in events for line in await self._prompts(turn, each)]
        return []

    async def _started(self, child_id: str) -> list[str]:
        """The sub-workflow with this id, or the first runs of the `map`."""
        if await exists(self.run(child_id)):
            return [child_id]
        ids: list[str] = []
        async with aclosing(started_items(self._executions.client, child_id)) as items:
            while len(ids) < MAX_ITEMS and (id := await anext(items, None)):
                ids.append(id)
        return ids


def _line(turn: Turn, event: Event, role: Role, content: str) -> Line:
    id = key_under(turn.key, f"{event.run_id!a}:{event.seq}:{role}")
    time = event.time or _written(datetime.fromtimestamp(turn.at, UTC))
    line = Line(id=id, number=0, role=role, content=content, time=time, run_id=event.run_id)
    return line | {"node_id": event.data["node_id"]} if "node_id" in event.data else line


def _conclude(lines: list[Line], turn: Turn, end: Event, result: RunResult, plan: Plan) -> None:
    """Add what only the end of a run tells: its outputs, its artifacts, or why it failed."""
    if result.status == "completed" and not result.replies and (text := answer_of(result, plan)):
        lines.append(_line(turn, end, "assistant", text))
    if artifacts := result.metadata.get("tool_artifacts"):
        replies = [line for line in lines if is_reply(line)]
        if not replies:
            lines += (replies := [_line(turn, end, "assistant", "")])
        replies[-1]["artifacts"] = artifacts
    if result.status != "completed":
        level = "warning" if result.status == "cancelled" else "error"
        lines.append(_line(turn, end, "system", failure_of(result)) | {"level": level})


def _written(moment: datetime) -> str:
    return moment.isoformat(timespec="microseconds")


def is_open_prompt(line: Line) -> bool:
    return "interrupt" in line and line["interrupt"]["status"] == "pending"


def is_reply(line: Line) -> bool:
    return line["role"] == "assistant" and "interrupt" not in line


def fitted(lines: list[Line]) -> list[Line]:
    """The lines of a turn, with the largest cut short for as long as they are too large to keep."""
    sizes, lines = [len(dumps(line)) for line in lines], list(lines)
    excess = sum(sizes) + len(sizes) - MAX_TURN_BYTES
    for index in sorted(range(len(lines)), key=lambda index: -sizes[index]):
        if excess <= 0:
            break
        short = lines[index].copy()
        short.pop("artifacts", None)
        short.pop("interrupt", None)
        short["content"] = f"{short['content'][:2000]}\n\n(Cut short. Its run has all of it.)"
        excess -= sizes[index] - len(dumps(short))
        lines[index] = short
    return lines

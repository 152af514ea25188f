"""Tells a run's model calls and tool calls as the conversation that they were.

A conversation is one job of an `agent`, or all the jobs of one model node, as in a ReAct loop.
Each call of a model is given all the earlier messages again, so only its new ones are told.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile

from flowdrop_temporal.api.console.job_rows import job_row
from flowdrop_temporal.api.replies import Conversation, ModelCall, ToolUse
from flowdrop_temporal.client.records import JobRecord
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.graph.plan import Plan, PlanNode
from flowdrop_temporal.nodes.agent_memory import EARLIER_PORT
from flowdrop_temporal.nodes.builtin.loose_values import as_items
from flowdrop_temporal.nodes.conversations import (
    Message,
    ToolCall,
    as_content,
    as_tool_calls,
    repaired,
)
from flowdrop_temporal.nodes.tool_calls import call_id_for, result_text

PAGE = 25
"""How many model calls are told at once."""


class Outline:
    """Which jobs belong to which conversation. It is made from jobs without their data."""

    def __init__(
        self, plan: Plan, jobs: Iterable[JobRecord], nodes: Iterable[PlanNode] = ()
    ) -> None:
        """`nodes` has those too that a migration has taken out of the plan."""
        self._plan, self.nodes = plan, {str(node.id): node for node in nodes or plan.nodes}
        self.jobs = {job.id: job for job in sorted(jobs, key=lambda job: int(job.id))}
        self.tool_jobs: dict[str, list[str]] = defaultdict(list)  # by the model call that asked
        self._of_job: dict[str, list[str]] = {}  # the model calls of an agent's job
        self._of_node: dict[str, list[str]] = {}  # those of a model node on the graph
        # The conversation that a job is part of, and the place in it.
        self._places: dict[str, tuple[list[str], int]] = {}
        for job in self.jobs.values():
            self._add(job)

    def around(self, job_id: str) -> tuple[list[str], int]:
        """The model calls of this job's conversation, or else of the latest, and its place."""
        if job_id not in self._of_job and job_id in self._places:
            return self._places[job_id]
        outermost = [calls for id, calls in self._of_job.items() if not _parent(self.jobs[id])]
        latest = _latest([*outermost, *self._of_node.values()])
        calls = self._of_job.get(job_id) or latest
        return calls, len(calls) - 1

    def _add(self, job: JobRecord) -> None:
        node = self.nodes[job.node_id]
        caller = self.jobs.get(_parent(job), job)
        if calls := self._of_job.get(caller.id) or self._feeders(caller):
            self._places[job.id] = calls, len(calls) - 1
            if caller is not job and not node.part_of:
                self.tool_jobs[calls[-1]].append(job.id)
        if node.streams and (job.started or job.status == "pending"):
            if _parent(job):
                calls = self._of_job.setdefault(_parent(job) if node.part_of else job.id, [])
            else:
                calls = self._of_node.setdefault(node.id, [])
            self._places[job.id] = calls, len(calls)
            calls.append(job.id)

    def _feeders(self, job: JobRecord) -> list[str]:
        """The calls so far of the model node whose tool calls this job of `tool_invoke` makes."""
        sources = {edge.source for edge in self._plan.edges if edge.target == job.node_id}
        wired = [calls for node, calls in self._of_node.items() if node in sources]
        return _latest(wired or self._of_node.values())


async def conversation_in(run: Run, job_id: str, offset: int | None) -> Conversation | None:
    """The conversation that a job is part of, or else the run's latest, if it has any."""
    launch = await run.launch()
    wanted = {n.id for n in launch.all_nodes if n.streams or n.takes_tools}
    listed = run.jobs(with_data=False)
    of_note = [job async for job in listed if job.node_id in wanted or _parent(job)]
    outline = Outline(launch.plan, of_note, launch.all_nodes)
    calls, place = outline.around(job_id)
    if not calls:
        return None
    offset = place // PAGE * PAGE if offset is None else min(offset, len(calls) - 1)
    shown = calls[offset : offset + PAGE]
    # The call before the page tells what is new, and the one after it has the last results.
    whole = calls[max(offset - 1, 0) : offset + PAGE + 1]
    tools = [id for call in shown for id in outline.tool_jobs[call]]
    jobs, needed = outline.jobs, {*whole, *tools}
    async for job in run.jobs(with_data=whole, with_outputs=tools):
        if job.id in needed:
            jobs[job.id] = job

    first = jobs[calls[0]]
    node = outline.nodes[first.node_id]
    holder = jobs.get(_parent(first), first) if node.part_of else first
    caller = jobs.get(_parent(holder))
    made = {call: [jobs[id] for id in outline.tool_jobs[call]] for call in shown}
    told = model_calls(node, [jobs[id] for id in whole], made)
    return Conversation(
        id=first.id,
        node_id=node.part_of or node.id,
        caller=job_row(caller) if caller else None,
        has_earlier_turns=EARLIER_PORT in jobs[shown[0]].input_data,
        calls=[call for call in told if call["job"]["id"] in made],
        offset=offset,
        total=len(calls),
    )


def model_calls(
    node: PlanNode, jobs: Sequence[JobRecord], tool_jobs: dict[str, list[JobRecord]]
) -> list[ModelCall]:
    """Consecutive jobs of a model node, each with what it was told first and what it answered."""
    told: list[ModelCall] = []
    before: list[Message] = []
    instructions = ""
    for job in jobs:
        given, outputs = node.settings | job.input_data, job.output_data or {}
        messages = _messages(given)
        new = _after(messages, before, told[-1] if told else None)
        for use in told[-1]["tools"] if told else ():
            if result := next((k for k in new if k.get("tool_call_id") == use["id"]), None):
                use["result"] = result["content"]
                new.remove(result)
        system_prompt = as_content(given.get("systemPrompt"))
        if system_prompt and system_prompt != instructions:
            new.insert(0, Message(role="system", content=system_prompt))
        said = outputs.get("assistant_message") or {}
        unclaimed = list(tool_jobs.get(job.id, ()))
        asked = as_tool_calls(outputs.get("tool_calls", said.get("tool_calls")))
        told.append(
            ModelCall(
                job=job_row(job),
                messages=[dict(message) for message in new],
                text=as_content(outputs.get(node.streams or "", said.get("content"))),
                error=job.error_message,
                tools=[_tool_use(call, unclaimed) for call in asked],
            )
        )
        before, instructions = messages, system_prompt
    return told


def _messages(given: dict[str, object]) -> list[Message]:
    """What the model was sent: the `messages` of `reason`, or a chat's `history` and `message`."""
    listed, messages = given.get("messages", given.get("history")), []
    with suppress(NodeError):  # the job has failed for it, and says so
        is_one = isinstance(listed, dict) and "role" in listed
        messages = repaired([listed] if is_one else as_items("messages", listed or []))
    if message := as_content(given.get("message")):
        messages.append(Message(role="user", content=message))
    return messages


def _after(messages: list[Message], before: list[Message], last: ModelCall | None) -> list[Message]:
    """The messages that follow the last call's reply, or else those that it was not given."""
    pairs = zip(messages, before, strict=False)
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    if last and last["job"]["status"] == "completed":
        reply = ("assistant", last["text"], [use["id"] for use in last["tools"]])
        # A buffer may have forgotten its oldest messages, so the reply can be at any place.
        for index in reversed(range(shared, len(messages))):
            message = messages[index]
            ids = [call["tool_call_id"] for call in message.get("tool_calls", ())]
            if (message["role"], message["content"], ids) == reply:
                return messages[index + 1 :]
        shared = min(shared, len(messages) - 1)  # a question that is asked anew is told anew
    return messages[shared:]


def _tool_use(call: ToolCall, unclaimed: list[JobRecord]) -> ToolUse:
    """A call with its job. One that was refused or is a repeat has none."""
    id, name, result = call["tool_call_id"], call["name"].strip(), None
    namesakes = [job for job in unclaimed if job.metadata.get("tool") == name]
    stem = call_id_for(id)
    job = next((k for k in namesakes if f"{k.metadata['call_id']}-".startswith(f"{stem}-")), None)
    if job:
        unclaimed.remove(job)
        if job.error_message:
            result = f"Error: {job.error_message}"
        elif job.status == "completed":
            result = result_text(job.output_data or {})
    row = job_row(job) if job else None
    return ToolUse(id=id, name=name, arguments=call["args"], result=result, job=row)


def _parent(job: JobRecord) -> str:
    return str(job.metadata.get("parent_job_id", ""))


def _latest(conversations: Iterable[list[str]]) -> list[str]:
    return max(conversations, key=lambda calls: int(calls[-1]), default=[])

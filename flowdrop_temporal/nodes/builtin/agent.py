"""The `agent` node: FlowDrop's ReAct loop in one node.

The node itself only decides what comes next. Each model call, tool call and append to its memory is
a job that it calls, so a pause or a cancel is seen between any two and none is made twice. Between
those calls it keeps this turn's messages in its notes. `agent_memory` has the earlier turns.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.schemas import schema_fault, violations
from flowdrop_temporal.core.values import Json, JsonObject, JsonSchema, NotJsonError, loads
from flowdrop_temporal.graph.plan import part_id
from flowdrop_temporal.jobs.outcomes import Call, Calling, CallResult
from flowdrop_temporal.nodes.agent_memory import EARLIER_PORT, EarlierTurns
from flowdrop_temporal.nodes.builtin.loose_values import as_data, as_items
from flowdrop_temporal.nodes.builtin.ports import Hidden, Setting, pure, setting
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.conversations import as_content, as_messages
from flowdrop_temporal.nodes.decorator import Port, node
from flowdrop_temporal.nodes.tool_calls import Batch

MODEL, MEMORY = "model", "memory"

MAX_MISFITS = 5
"""How many answers may fail to fit `output_schema`."""

_MODEL_CALL, _MEMORY_CALL = "#model", "#memory"  # no id in a `Batch` begins so

Count = Annotated[int, Field(ge=0)]


class AgentOutputs(TypedDict):
    text: str
    data: Json
    messages: Hidden[list[JsonObject]]
    usage: Hidden[dict[str, int]]


@node(
    **pure("agent", "agents", "flowdrop_temporal"),
    tool_role="takes",
    parts={MODEL: "flowdrop_node_processor:reason", MEMORY: "flowdrop_memory:conversation_buffer"},
    text_use="reads",
)
async def agent(
    context: Context,
    message: Annotated[Json, Field(description="What to ask the agent")],
    system_prompt: Annotated[Json, Port("systemPrompt", for_models=False)] = "",
    history: Annotated[Json, Port(exposed=False, for_models=False)] = [],
    model: Setting[str] = "",
    temperature: Setting[Annotated[float, Field(ge=0)]] = 0,
    max_tokens: Annotated[int, Field(ge=1), setting("maxTokens")] = 4096,
    max_steps: Setting[Annotated[int, Field(ge=1, le=10_000)]] = 25,
    token_budget: Setting[Count] = 0,
    output_schema: Setting[Json] = {},
    max_messages: Setting[Count] = 200,
) -> AgentOutputs | Calling:
    """Answers a message with a model, which calls the tools that are wired to it until it is done.

    The settings that are not read here are those of its model and its memory.
    """
    schema = as_data("output_schema", output_schema, dict)
    if not context.task.notes and (fault := schema and schema_fault(schema)):
        raise NodeError(f"output_schema is invalid: {fault}", code="validation")
    turn = _Turn(context, system_prompt, max_steps, token_budget, schema)
    return turn.go_on() if context.task.notes else turn.begin(message, history)


@dataclass
class _Notes:
    """What an agent's job knows between its calls."""

    awaits: Literal["memory", "model", "tools", "last append"] = "model"
    messages: list[JsonObject] = field(default_factory=list)
    remembered: int = 0  # how many of the messages its memory has, or need not have
    earlier: EarlierTurns | None = None
    usage: dict[str, int] = field(default_factory=dict)
    attempt: int = 1
    # These count from the job's last hold, so that an operator's retry gives it a new budget.
    steps: int = 0
    tokens: int = 0
    misfits: int = 0


class _Turn:
    """One message, from its arrival to the agent's answer."""

    def __init__(
        self, context: Context, system_prompt: Json, steps: int, tokens: int, schema: JsonSchema
    ) -> None:
        self._context, self._task, self._system_prompt = context, context.task, system_prompt
        self._max_steps, self._token_budget, self._schema = steps, tokens, schema
        self._notes = _Notes(**self._task.notes or {"attempt": context.attempt})
        self._notes.messages = list(self._notes.messages)  # the task stays as it came
        self._results = {result.id: result for result in self._task.results}
        # An agent that is another's tool gets a task of its own with each call.
        run = context.run
        self._remembers = not (run.session is None or run.seat is None or self._task.call_path)
        self._key = f"agent:{run.seat}{run.workflow_id}:{self._task.node.id}"

    @property
    def _id(self) -> str:
        return self._context.idempotency_key

    def begin(self, message: Json, history: Json) -> Calling:
        scrub, notes = self._context.secrets.scrub, self._notes
        if not (text := as_content(scrub(message))).strip():
            raise NodeError("message is empty, so there is nothing to ask", code="validation")
        notes.messages = scrub(as_messages(as_items("history", history)))
        notes.remembered = len(notes.messages)
        notes.messages.append({"role": "user", "content": text})
        return self._calling("memory") if self._remembers else self._ask()

    def go_on(self) -> AgentOutputs | Calling:
        notes = self._notes
        if notes.attempt != self._task.attempt:
            notes.attempt, notes.steps, notes.tokens, notes.misfits = self._task.attempt, 0, 0, 0
            if failed := [k.id for k in self._results.values() if _is_own(k) and k.error]:
                return self._again(failed)
        for result in filter(_is_own, self._results.values()):
            if error := result.error:  # its own retries are used up
                raise NodeError(error.message, code=error.code, details=error.details)
        place, notes.remembered = notes.remembered, len(notes.messages)
        match notes.awaits:
            case "memory":
                if self._outputs(_MEMORY_CALL)["count"] > 1:
                    notes.earlier = EarlierTurns(key=self._key, turn=self._id, place=place)
                return self._ask()
            case "model":
                return self._take_reply(self._outputs(_MODEL_CALL))
            case "tools":
                return self._take_results(self._batch())
        return self._answer()

    def _take_reply(self, reply: JsonObject) -> AgentOutputs | Calling:
        notes = self._notes
        notes.messages.append(reply["assistant_message"])
        notes.usage = {name: notes.usage.get(name, 0) + n for name, n in reply["usage"].items()}
        notes.steps += 1
        notes.tokens += reply["usage"]["input_tokens"] + reply["usage"]["output_tokens"]
        if reply["has_tool_calls"]:
            self._require_budget()  # first, or the tools would act and no model would hear of it
            batch = self._batch()
            return (
                self._calling("tools", *batch.calls) if batch.calls else self._take_results(batch)
            )
        if fault := self._misfit(reply["text"]):
            if (misfits := notes.misfits + 1) == MAX_MISFITS:
                message = f"{misfits} answers did not fit output_schema. The last {fault}"
                raise NodeError(message, code="output_invalid")
            self._require_budget()
            again = f"Your answer {fault}. Answer again, with only JSON that fits the schema."
            notes.messages.append({"role": "user", "content": again})
            notes.misfits = misfits
            return self._ask()
        return self._calling("last append") if self._remembers else self._answer()

    def _take_results(self, batch: Batch) -> Calling:
        self._notes.messages += (each.message for each in batch.answers(self._task.results))
        return self._ask()

    def _answer(self) -> AgentOutputs:
        notes = self._notes
        text = notes.messages[-1]["content"]
        data = loads(text) if self._schema else None
        return AgentOutputs(text=text, data=data, messages=notes.messages, usage=notes.usage)

    def _ask(self) -> Calling:
        inputs = {"messages": self._notes.messages, "systemPrompt": self._system_prompt}
        if self._notes.earlier:
            inputs[EARLIER_PORT] = self._notes.earlier
        return self._calling("model", Call(_MODEL_CALL, part_id(self._task.node.id, MODEL), inputs))

    def _calling(
        self, awaits: Literal["memory", "model", "tools", "last append"], *calls: Call
    ) -> Calling:
        """Make these calls. New messages are remembered beside them, in case the run ends there."""
        notes = self._notes
        notes.awaits = awaits
        if self._remembers and (new := notes.messages[notes.remembered :]):
            inputs: JsonObject = {"key": self._key, "message": new}
            if awaits == "memory":
                inputs["__begins_turn__"] = self._id
            calls = (Call(_MEMORY_CALL, part_id(self._task.node.id, MEMORY), inputs), *calls)
        return Calling(list(calls), vars(notes))

    def _again(self, failed: list[str]) -> Calling:
        """After a hold, go on from the calls that failed. No tool call is made again."""
        notes = self._notes
        if _MEMORY_CALL not in failed:
            notes.remembered = len(notes.messages)
        if notes.awaits == "model":
            return self._ask()
        return self._calling(
            notes.awaits, *(self._batch().calls if notes.awaits == "tools" else ())
        )

    def _batch(self) -> Batch:
        calls = self._notes.messages[-1]["tool_calls"]
        return Batch(calls, self._task.tools, scope=self._task.job_id)

    def _outputs(self, call_id: str) -> JsonObject:
        return self._results[call_id].outputs or {}

    def _require_budget(self) -> None:
        notes = self._notes
        if notes.steps >= self._max_steps:
            message = f"the model had no answer after {notes.steps} calls: see max_steps"
            raise NodeError(message, code="max_steps_exceeded")
        if self._token_budget and notes.tokens >= self._token_budget:
            message = f"the model had no answer after {notes.tokens:,} tokens: see token_budget"
            raise NodeError(message, code="token_budget_exceeded")

    def _misfit(self, text: str) -> str | None:
        if not self._schema:
            return None
        try:
            faults = violations(self._schema, loads(text))
        except NotJsonError as error:
            return f"is not JSON: {error}"
        return "does not fit: " + "; ".join(k.message for k in faults[:5]) if faults else None


def _is_own(result: CallResult) -> bool:
    return result.id in (_MODEL_CALL, _MEMORY_CALL)

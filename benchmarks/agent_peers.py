"""The same agent by hand on Temporal, with Pydantic AI's integration, and on LangGraph."""

import asyncio
import json
import sqlite3
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openai import AsyncOpenAI
from pydantic_ai import (
    Agent,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolDefinition,
    ToolReturnPart,
)
from pydantic_ai.direct import model_request_stream
from pydantic_ai.durable_exec.temporal import AgentPlugin, PydanticAIPlugin, TemporalDurability
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

from benchmarks import handwritten, work
from benchmarks.races import BY_HAND, STREAMING
from benchmarks.work import QUESTION, Contender
from flowdrop_temporal.devserver.scripted_model import ScriptedModel

_SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
_TOOLS = [{"type": "function", "function": {"name": "increment", "parameters": _SCHEMA}}]


class ModelActivity:
    """One call with OpenAI's own client, which streams nothing: the least that an agent can do."""

    def __init__(self, model: ScriptedModel) -> None:
        self._openai = AsyncOpenAI(base_url=f"{model.url}/v1", api_key=model.KEY, max_retries=0)

    @activity.defn
    async def ask(self, messages: list[dict]) -> dict:
        reply = await self._openai.chat.completions.create(
            model="scripted", messages=messages, tools=_TOOLS
        )
        return reply.choices[0].message.model_dump(exclude_none=True)


class StreamingActivity:
    """One call as our own jobs make it: streamed, through Pydantic AI's model class."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @activity.defn
    async def ask(self, messages: list[dict]) -> dict:
        tool = ToolDefinition(name="increment", parameters_json_schema=_SCHEMA)
        tools = ModelRequestParameters(function_tools=[tool])
        sent = list(map(_for_pydantic_ai, messages))
        async with model_request_stream(
            self._model, sent, model_request_parameters=tools
        ) as stream:
            async for _ in stream:
                pass
        reply = stream.get()
        calls = [
            {"id": each.tool_call_id, "function": {"arguments": each.args}}
            for each in reply.tool_calls
        ]
        return {"role": "assistant", "content": reply.text, "tool_calls": calls}


def _for_pydantic_ai(message: dict) -> ModelRequest | ModelResponse:
    if message["role"] == "user":
        return ModelRequest.user_text_prompt(message["content"])
    if message["role"] == "tool":
        result = ToolReturnPart("increment", message["content"], message["tool_call_id"])
        return ModelRequest([result])
    calls = message["tool_calls"]
    return ModelResponse(
        [ToolCallPart("increment", k["function"]["arguments"], k["id"]) for k in calls]
    )


@workflow.defn(sandboxed=False)
class ByHand:
    @workflow.run
    async def run(self, question: str) -> str:
        messages, timeout = [{"role": "user", "content": question}], handwritten.TIMEOUT
        while True:
            turn = await workflow.execute_activity("ask", messages, start_to_close_timeout=timeout)
            messages.append(turn)
            if not turn.get("tool_calls"):
                return turn["content"]
            for call in turn["tool_calls"]:
                number = json.loads(call["function"]["arguments"])["number"]
                result = await workflow.execute_activity(
                    handwritten.increment, number, start_to_close_timeout=timeout
                )
                messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": str(result)}
                )


@workflow.defn(sandboxed=False)
class WithPydanticAI:
    agent: Agent

    @workflow.run
    async def run(self, question: str) -> str:
        return (await self.agent.run(question)).output


@asynccontextmanager
async def on_temporal(address: str, model: ScriptedModel) -> AsyncIterator[dict[str, Contender]]:
    """Each has a worker of its own, as Pydantic AI's plugin changes its client's converter."""
    provider = OpenAIProvider(base_url=f"{model.url}/v1", api_key=model.KEY)
    WithPydanticAI.agent = agent = Agent(
        chat := OpenAIChatModel("scripted", provider=provider),
        name="bench",
        tools=[work.increment],
        capabilities=[TemporalDurability()],
    )
    plain = await Client.connect(address)
    theirs = await Client.connect(address, plugins=[PydanticAIPlugin()])

    def by_hand(queue: str, asking: ModelActivity | StreamingActivity) -> Worker:
        activities = [asking.ask, handwritten.increment]
        return Worker(plain, task_queue=queue, workflows=[ByHand], activities=activities)

    async with (
        by_hand("by-hand", ModelActivity(model)),
        by_hand("streaming", StreamingActivity(chat)),
        Worker(
            theirs, task_queue="pydantic", workflows=[WithPydanticAI], plugins=[AgentPlugin(agent)]
        ),
    ):
        yield {
            BY_HAND: handwritten.contender(plain, "by-hand", ByHand, QUESTION),
            STREAMING: handwritten.contender(plain, "streaming", ByHand, QUESTION),
            "Pydantic AI on Temporal": handwritten.contender(
                theirs, "pydantic", WithPydanticAI, QUESTION
            ),
        }


def langgraph(folder: Path, model: ScriptedModel) -> Contender:
    def increment(number: int) -> int:
        """Adds one."""
        return number + 1

    chat = ChatOpenAI(model="scripted", base_url=f"{model.url}/v1", api_key=model.KEY)
    ask = chat.bind_tools([increment]).invoke
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [ask(state["messages"])]})
    builder.add_node("tools", ToolNode([increment]))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    builder.add_edge("tools", "model")
    database = sqlite3.connect(folder / "langgraph-agent.db", check_same_thread=False)
    graph = builder.compile(checkpointer=SqliteSaver(database))

    def run() -> str:
        config = {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": 1000}
        ended = graph.invoke({"messages": [("user", QUESTION)]}, config, durability="sync")
        return ended["messages"][-1].content

    return lambda: asyncio.to_thread(run)

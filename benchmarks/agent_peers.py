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
from pydantic_ai import Agent
from pydantic_ai.durable_exec.temporal import AgentPlugin, PydanticAIPlugin, TemporalDurability
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

from benchmarks import handwritten, work
from benchmarks.work import QUESTION, Contender
from flowdrop_temporal.devserver.scripted_model import ScriptedModel

_SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
_TOOLS = [{"type": "function", "function": {"name": "increment", "parameters": _SCHEMA}}]


class ModelActivity:
    """One call with OpenAI's own client, which streams nothing."""

    def __init__(self, model: ScriptedModel) -> None:
        self._openai = AsyncOpenAI(base_url=f"{model.url}/v1", api_key=model.KEY, max_retries=0)

    @activity.defn
    async def ask(self, messages: list[dict]) -> dict:
        reply = await self._openai.chat.completions.create(
            model="scripted", messages=messages, tools=_TOOLS
        )
        return reply.choices[0].message.model_dump(exclude_none=True)


@workflow.defn(sandboxed=False)
class ByHand:
    @workflow.run
    async def run(self, question: str) -> str:
        messages, timeout = [{"role": "user", "content": question}], handwritten.TIMEOUT
        while True:
            turn = await workflow.execute_activity_method(
                ModelActivity.ask, messages, start_to_close_timeout=timeout
            )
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
        OpenAIChatModel("scripted", provider=provider),
        name="bench",
        tools=[work.increment],
        capabilities=[TemporalDurability()],
    )
    plain = await Client.connect(address)
    theirs = await Client.connect(address, plugins=[PydanticAIPlugin()])
    activities = [ModelActivity(model).ask, handwritten.increment]
    async with (
        Worker(plain, task_queue="by-hand", workflows=[ByHand], activities=activities),
        Worker(
            theirs, task_queue="pydantic", workflows=[WithPydanticAI], plugins=[AgentPlugin(agent)]
        ),
    ):
        yield {
            "Hand-written": handwritten.contender(plain, "by-hand", ByHand, QUESTION),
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

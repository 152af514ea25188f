"""Agents: what the scripted model does, and our two forms of the loop."""

from collections.abc import Callable

from benchmarks.work import QUESTION
from flowdrop_temporal import parse_workflow
from flowdrop_temporal.devserver.scripted_model import ModelRequest, ToolCall
from flowdrop_temporal.graph.workflow import Workflow

LONG_CALLS = 100


def script(tool: str, rounds: int) -> Callable[[ModelRequest], ToolCall | str]:
    """The model calls the tool `rounds` times, and then says how the last result begins."""

    def answer(asked: ModelRequest) -> ToolCall | str:
        told = asked.said("tool")
        if len(told) < rounds:
            return ToolCall(tool, {"number": len(told)})
        return told[-1].split()[0]

    return answer


def one_node(tool: str, type: str) -> Workflow:
    helper = {"type": "agent", "message": QUESTION, "max_steps": LONG_CALLS}
    nodes, edges = {"helper": helper, tool: type}, [f"{tool}.tool -> helper.tool"]
    return parse_workflow(
        {"id": "agent", "nodes": nodes, "edges": edges, "outputs": {"text": "helper.text"}}
    )


def react(tool: str, type: str) -> Workflow:
    """The nodes and edges of FlowDrop's own ReAct loop, with buffers that drop no message."""
    scratch = {"type": "conversation_buffer", "scope": "pipeline", "key": "loop"}
    parts = [{"name": "conversation"}, {"name": "scratchpad"}]
    nodes = {
        "question": {"type": "conversation_buffer", "content": QUESTION},
        "so_far": scratch,
        "assemble": {"type": "message_assemble", "dynamicInputs": parts},
        "reason": "flowdrop_node_processor_reason",
        "keep_turn": scratch,
        "has_calls": "boolean_gateway",
        "invoke": "flowdrop_node_processor_tool_invoke",
        "has_results": "boolean_gateway",
        "keep_results": scratch,
        "tools": "flowdrop_node_processor_toolbox",
        tool: type,
        "answer": "text_output",
    }
    edges = [
        "question.messages -> assemble.conversation",
        "so_far.messages -> assemble.scratchpad",
        "assemble.messages -> reason.messages",
        "reason.assistant_message -> keep_turn.message",
        "reason.has_tool_calls -> has_calls.value",
        "reason.tool_calls -> invoke.tool_calls",
        "reason.text -> answer.text",
        "has_calls.True -> invoke",
        "has_calls.False -> answer",
        "invoke.executed_any -> has_results.value",
        "invoke.tool_messages -> keep_results.message",
        "has_results.True -> keep_results",
        "keep_results.appended_any -> so_far.loop_back",
        f"{tool}.tool -> tools.tool",
        "tools.tool -> reason.tool",
        "tools.tool -> invoke.tool",
    ]
    return parse_workflow(
        {"id": "react", "nodes": nodes, "edges": edges, "outputs": {"text": "answer.text"}}
    )

"""The tools of a run: which a job has, which calls were made, and what those left for people."""

import re
from collections import Counter
from dataclasses import replace

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import PortValues, dumps
from flowdrop_temporal.engine.flow import Flow
from flowdrop_temporal.engine.state import Job, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.lending import callable_from, unfed_ports
from flowdrop_temporal.graph.plan import MAX_TOOL_NAME, Tool, part_id
from flowdrop_temporal.jobs.artifacts import artifacts_in
from flowdrop_temporal.jobs.outcomes import Call, Calling, CallResult, Failed

LIST = "list"
"""The part of a supplier that lists its tools."""

MAX_REMEMBERED_CALLS, MAX_REMEMBERED_BYTES = 10_000, 300_000
"""How many of its latest calls a run knows again (RT-TOOL-9), and how much of their results."""

MAX_ARTIFACTS, MAX_ARTIFACT_BYTES, MAX_BYTES_OF_ARTIFACTS = 50, 512_000, 2_000_000  # RT-TOOL-6

_FORGOTTEN = Failed("this call was made before, and its result is no longer kept", "repeated_call")


class Tools:
    """What the jobs of a run need to know and keep about tools."""

    def __init__(self, topology: Topology, state: State, flow: Flow) -> None:
        self._graph, self._state, self._flow = topology, state, flow

    def of(self, job: Job) -> list[Tool]:
        """The job's tools. A node's part has those of the node, if it takes any."""
        node = self._graph.nodes[job.node]
        if not node.takes_tools:
            return []
        tools: list[Tool] = []
        for tool in self._graph.plan.tools.get(node.part_of or node.id, ()):
            if tool.stands_for == "node":
                tools.append(tool)
            elif tool.stands_for == "supplied":
                tools += self._state.supplied.get(tool.node, ())
        return tools

    def clash(self, job: Job) -> Failed | None:
        """CMP-9, for the tools that a server or a parent adds once the run is under way."""
        for name, count in Counter(tool.name for tool in self.of(job)).items():
            if count > 1:
                return Failed(f"{count} of its tools are named {name}", "tool_name_duplicate")
        return None

    # Values that edges bring to tools.

    def lacks_values(self, job: Job) -> bool:
        """Whether a value is still on its way to one of the job's tools, or on a late edge.

        The job waits for it, or a model might call the tool before it has that value.
        """
        if self._state.late_edges and self._flow.expects_late_values(job.node):
            return True
        if job.node not in self._graph.plan.tools:
            return False
        tools = callable_from(self._graph.plan, job.node)
        return any(self._flow.expects_values(tool, job.node) for tool in tools)

    def unfed(self, call: Call, fed: PortValues) -> Failed | None:
        """The failure of a call that lacks an edge's value."""
        if missing := unfed_ports(self._graph.incoming[call.node], fed):
            return Failed(f"no edge has brought a value for {', '.join(missing)}", "validation")
        return None

    def fed_values(self, consumer: NodeId) -> dict[NodeId, PortValues]:
        """What edges and the launch give to each node that the consumer can call."""
        return {id: self._flow.values_for(id) for id in callable_from(self._graph.plan, consumer)}

    # Tools that a server supplies.

    def listing(self, job: Job) -> Calling | None:
        """The calls that ask each supplier for its tools, if the run has not asked it yet."""
        unlisted = [
            tool.node
            for tool in self._graph.plan.tools.get(job.node, ())
            if tool.stands_for == "supplied" and tool.node not in self._state.supplied
        ]
        if not (unlisted and self._graph.nodes[job.node].takes_tools):
            return None
        return Calling([Call(id, part_id(id, LIST)) for id in unlisted])

    def took_listing(self, job: Job, parent: Job) -> bool:
        """If the job listed a supplier's tools, keep them. Its failure is its parent's too."""
        supplier = self._graph.nodes[job.node].part_of
        if not (supplier and job.node == part_id(supplier, LIST)):
            return False
        if job.error:
            parent.error = replace(job.error, retryable=False)
            return True
        self._state.supplied[supplier] = [
            Tool(
                re.sub(r"[^A-Za-z0-9_-]+", "_", each["name"])[:MAX_TOOL_NAME],
                supplier,
                each["description"],
                each["parameters"],
                supplied_as=each["name"],
            )
            for each in (job.outputs or {}).get("tools", ())
        ]
        return True

    # Calls that were made.

    def earlier_result(self, call: Call) -> CallResult | None:
        """The first result of a call that is being repeated (RT-TOOL-9)."""
        state = self._state
        if call.key not in state.made_calls:
            return None
        first = state.call_results.get(call.key) or CallResult(call.id, error=_FORGOTTEN)
        return replace(first, id=call.id, first_id=state.made_calls[call.key])

    def record(self, job: Job, result: CallResult) -> None:
        """Remember a tool call that has its result, and collect its artifacts."""
        state = self._state
        if self._graph.nodes[job.node].part_of:
            return
        self._collect(job, result)
        if not job.call_key or job.call_key in state.made_calls:
            return
        state.made_calls[job.call_key], state.call_results[job.call_key] = result.id, result
        state.call_results_bytes += len(dumps(result))
        if len(state.made_calls) > MAX_REMEMBERED_CALLS:
            del state.made_calls[next(iter(state.made_calls))]
        while state.call_results_bytes > MAX_REMEMBERED_BYTES and len(state.call_results) > 1:
            oldest = state.call_results.pop(next(iter(state.call_results)))
            state.call_results_bytes -= len(dumps(oldest))

    def _collect(self, job: Job, result: CallResult) -> None:
        kept = self._state.artifacts
        for artifact in artifacts_in(result.outputs, result.id):
            size = len(dumps(artifact["payload"]))
            if (
                len(kept) < MAX_ARTIFACTS
                and size <= MAX_ARTIFACT_BYTES
                and size + self._state.artifacts_bytes <= MAX_BYTES_OF_ARTIFACTS
            ):
                kept.append(artifact)
                self._state.artifacts_bytes += size
            elif len(self._state.warnings) < 2 * MAX_ARTIFACTS:
                what = f"an artifact of type {artifact['type'][:100]!r}"
                self._state.warn(f"{what} from {job.node}, call {result.id}, is over the limits")

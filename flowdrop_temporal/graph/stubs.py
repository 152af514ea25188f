"""What a stub may give: only the ports and branches of the node that it stands for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.plan import branch_key
from flowdrop_temporal.graph.suggestions import did_you_mean
from flowdrop_temporal.graph.workflow import Workflow

_CONTROL = ("active_branches", "state_update")


@dataclass(frozen=True)
class StubTarget:
    """The ports and branches of the nodes that one stub replaces.

    A stub replaces every node with its id, in a workflow and in its sub-workflows.
    """

    id: str
    ports: list[str]
    is_open: bool  # its type is unknown or names no outputs, so `ports` has only those in use
    branches: list[str]
    wired_branches: list[str]

    def problems(self, outputs: Mapping[str, Json]) -> Iterator[Problem]:
        yield from self.unknown_ports(outputs)
        # With no decision, a stub would take all its branches at once (BR-1).
        if outputs.get("active_branches") is None and self.wired_branches:
            example = f'"active_branches": ["{self.wired_branches[0]}"]'
            message = f"the stub of {self.id} must choose its branch, as in {example}"
            yield Problem("STUB_NO_BRANCH", message, "stub")

    def unknown_ports(self, outputs: Mapping[str, Json]) -> Iterator[Problem]:
        missing = [port for port in self.ports if port not in outputs]
        for port in outputs:
            if port in self.ports or port in _CONTROL:
                continue
            # If the node's ports are unknown, only a near miss of a wired port is surely a mistake.
            if (hint := did_you_mean(str(port), missing)) or not self.is_open:
                hint = hint or f". It has {', '.join(self.ports[:30])}"
                yield Problem("STUB_PORT_UNKNOWN", f"{self.id} has no output {port}{hint}", "stub")

        if (decision := outputs.get("active_branches")) is None or not self.branches:
            return
        known = set(map(branch_key, self.branches))
        for name in decision if isinstance(decision, list) else [decision]:
            if not (isinstance(name, str) and branch_key(name) in known):
                message = f"{self.id} has no branch {name!r}, only {', '.join(self.branches[:30])}"
                yield Problem("STUB_PORT_UNKNOWN", message, "stub")


def stub_target(
    id: str, family: Sequence[tuple[Workflow, Mapping[str, NodeInstance]]]
) -> StubTarget:
    ports: list[str] = []
    branches: list[str] = []
    wired: list[str] = []
    is_open = False
    for workflow, instances in family:
        if not (stub := instances.get(id)):
            continue
        used = [edge.source_port for edge in workflow.edges if edge.source == id]
        exits = stub.real.exits if stub.real else []
        branches += dict.fromkeys([*stub.branches, *exits])
        wired += (port for port in used if port in stub.branches)
        if stub.real and not stub.real.takes_any("output"):
            ports += stub.real.ports("output")
        else:
            is_open = True
            exported = (each for each in workflow.outputs if each.get("node_id") == id)
            ports += (*used, *(each["port"] for each in exported))
    return StubTarget(id, list(dict.fromkeys(ports)), is_open, branches, wired)

"""Draws a workflow as a Mermaid flowchart."""

import re

from flowdrop_temporal.graph.workflow import Workflow

_GATEWAYS = ("if_else", "boolean_gateway", "switch_gateway", "a_or_b")


def mermaid(workflow: Workflow) -> str:
    """Data edges are solid, and all others dotted. Notes are left out."""
    shown = [node for node in workflow.nodes if node.type not in ("note", "notes", "idea")]
    names = {node.id: f"n{index}" for index, node in enumerate(shown)}
    lines = ["flowchart LR"]
    for node in shown:
        label = f"{_escaped(node.label)}<br/><small>{_escaped(node.type or '')}</small>"
        has_branches = isinstance(node.config, dict) and "branches" in node.config
        is_gateway = has_branches or node.type in _GATEWAYS
        lines.append(f"  {names[node.id]}" + ('{{"%s"}}' if is_gateway else '["%s"]') % label)
    for edge in workflow.edges:
        if edge.source in names and edge.target in names:
            ports = dict.fromkeys((edge.source_port, edge.target_port))
            label = " → ".join(_escaped(port) for port in ports if port not in ("", "trigger"))
            arrow = (
                "-.->"
                if ports.keys() & {"trigger", "loop_back", "break", "error", "tool"}
                else "-->"
            )
            caption = f'|"{label}"|' if label else ""
            lines.append(f"  {names[edge.source]} {arrow}{caption} {names[edge.target]}")
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[^\w .,'()?!/-]", lambda found: f"#{ord(found[0])};", " ".join(text.split()))

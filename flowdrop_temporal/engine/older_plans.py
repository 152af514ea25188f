"""Brings a plan that an earlier release compiled up to date. A replay runs these again."""

from dataclasses import replace

from flowdrop_temporal.graph.ambiguous_paths import ambiguous_paths
from flowdrop_temporal.graph.plan import FOREACH, Loop, Plan


def for_every_item(plan: Plan) -> Plan:
    """Give each `foreach` a loop. A branch that validation now refuses still leaves that loop."""
    heads = [node.id for node in plan.nodes if node.executor == FOREACH]
    closed = {edge.target for edge in plan.edges if edge.target_port == "loop_back"}
    loops = [*plan.loops, *(Loop(head, [head]) for head in heads if head not in closed)]
    position = {node.id: index for index, node in enumerate(plan.nodes)}
    loops.sort(key=lambda loop: (min(map(position.__getitem__, loop.body)), -len(loop.body)))

    branches: dict[str, list[str]] = {node.id: node.branches for node in plan.nodes}
    innermost = {node_id: index for index, loop in enumerate(loops) for node_id in loop.body}
    for head in heads:
        loop = loops[innermost[head]]
        exits = [k for end in ambiguous_paths(head, loop.body, plan.edges, branches) for k in end]
        loops[innermost[head]] = replace(loop, exits=loop.exits + exits)
    return replace(plan, loops=loops)


def with_default_budgets(plan: Plan) -> Plan:
    """An older plan does not say who chose a budget, so one of 100 rounds counts as the default."""
    loops = [replace(loop, is_default_budget=loop.max_rounds == 100) for loop in plan.loops]
    return replace(plan, loops=loops)

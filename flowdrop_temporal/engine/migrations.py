"""Brings a plan that an earlier release compiled up to date. A replay runs these again."""

from dataclasses import replace

from flowdrop_temporal.graph.dead_ends import dead_ends
from flowdrop_temporal.graph.plan import FOREACH, Loop, Plan


def for_every_item(plan: Plan) -> Plan:
    """Each `foreach` gets a loop. A branch that validation now refuses still leaves that loop."""
    heads = [step.id for step in plan.steps if step.executor == FOREACH]
    closed = {link.target for link in plan.links if link.target_port == "loop_back"}
    loops = [*plan.loops, *(Loop(head, [head]) for head in heads if head not in closed)]
    position = {step.id: index for index, step in enumerate(plan.steps)}
    loops.sort(key=lambda loop: (min(map(position.__getitem__, loop.body)), -len(loop.body)))

    branches = {step.id: step.branches for step in plan.steps}
    innermost = {node: index for index, loop in enumerate(loops) for node in loop.body}
    for head in heads:
        loop = loops[innermost[head]]
        exits = [k for end in dead_ends(head, loop.body, plan.links, branches) for k in end]
        loops[innermost[head]] = replace(loop, exits=loop.exits + exits)
    return replace(plan, loops=loops)


def with_default_budgets(plan: Plan) -> Plan:
    """Such a plan does not say who chose a budget, so one of 100 rounds counts as the default."""
    loops = [replace(loop, is_default_budget=loop.max_rounds == 100) for loop in plan.loops]
    return replace(plan, loops=loops)

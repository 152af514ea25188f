"""Whatever arrives on a wire, a built-in node gives a result or an error that can be routed."""

from itertools import product

import pytest

from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.nodes.builtin import formats, gateways, loops, markup, records, text, timers
from flowdrop_temporal.nodes.decorator import Executor
from tests.support.jobs import Job

MODULES = (formats, gateways, loops, markup, records, text, timers)
NODES = [each for module in MODULES for each in vars(module).values() if isinstance(each, Executor)]
SCALARS = [None, True, -1, 1e308, 10**400, "", "1e999", "\ud800\0", "<![x", "0001-01-01"]
LOOSE = [*SCALARS, SCALARS, {}, {"a": SCALARS}, [[], {"a": None}], [1e308, 1e308]]


@pytest.mark.parametrize("node", NODES, ids=lambda node: node.id)
async def test_no_value_makes_a_node_raise(node):
    parameters = node.type.parameters.items()
    modes = [{name: mode} for name, each in parameters for mode in each.schema.get("enum", ())]
    needed = {n: "k" if n == "key" else 1 for n, each in parameters if each.required}
    ports = [name for name, each in parameters if each.connectable]
    for config in modes or [{}]:
        job = Job(node, **config)
        for port, value in product(ports, LOOSE):
            outcome = await job.run(needed | {port: value})
            if isinstance(outcome, Failed):
                assert not outcome.escaped, (config, port, value)
                assert outcome.code != "output_not_json", (config, port, value)

"""A world in which runs often take over the state of a burst."""

import random
from dataclasses import replace

from tests.simulation.graphs import random_plan
from tests.simulation.nodes import Nodes
from tests.simulation.world import World


class LoopingWorld(World):
    """Most nodes are pure and some are in a loop, and little disturbs them."""

    option = "--looping "

    def __init__(self, seed):
        dice = random.Random(seed)
        while not (plan := random_plan(dice)).loops:
            pass
        nodes = [replace(k, pure=k.type != "wait", gate="skip") for k in plan.nodes]
        plan = replace(plan, nodes=nodes)
        super().__init__(seed, plan, Nodes(seed, plan, trouble=dice.choice([0, 0, 0.03])))
        self.meddling /= 5
        self.host.state.earlier = self._launch["earlier"] = None

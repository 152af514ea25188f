"""Drives the pure engine by hand, on plans made of bare edges."""

import graphlib

from flowdrop_temporal.core.stored import FORMAT_VERSION
from flowdrop_temporal.engine import report
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Signal, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import Contract, Plan, PlanEdge, PlanNode
from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.jobs.waits import KINDS


def edge(text):
    """`a.out -> b.in`, or `a -> b` from trigger to trigger."""
    ends = [f"{end}.trigger".split(".")[:2] for end in text.split(" -> ")]
    if ends[1][1] == "break":
        return PlanEdge(*ends[0], ends[1][0], "loop_back", breaks=True)
    return PlanEdge(*ends[0], *ends[1])


def plan_of(*edges, nodes={}, inputs=(), **options):
    """`nodes` maps an id to the fields of its node that matter to the test."""
    parsed = [edge(text) for text in edges]
    order = graphlib.TopologicalSorter(dict.fromkeys(nodes, ()))
    for each in parsed:
        order.add(each.source)
        order.add(each.target, *([] if each.target_port == "loop_back" else [each.source]))
    made = [PlanNode(id, id, "test", "test", **nodes.get(id, {})) for id in order.static_order()]
    return Plan("test", "Test", Contract("test", list(inputs)), made, parsed, **options)


class Bench:
    """Starts whatever the engine offers after each fact. The test decides how jobs end."""

    def __init__(self, plan, **state):
        self.plan, self.time, self.tasks, self.started = plan, 100.0, {}, []
        self.state = State(FORMAT_VERSION, self.time, **{"changes": list(Change)} | state)
        self.engine = Engine(Topology(plan), self.state, lambda: self.time)
        self.step()

    def step(self):
        self.time += 1
        while task := self.engine.next_task():
            self.tasks[task.node.id] = task
            self.started.append(task.node.id)
        self.engine.settle()

    def finish(self, node, outcome=None, **outputs):
        task = self.tasks.pop(node)
        interrupt = self.engine.finish(task.job_id, outcome or Completed(outputs))
        self.step()
        return interrupt

    def wait(self, node, type="confirmation", **details):
        interrupt = self.finish(node, KINDS[type](id=f"{node}-{self.time}", **details))
        self.engine.opened(interrupt)
        if type != "external_call":  # the test says when the call returns
            self.engine.called(interrupt)
        self.step()
        return interrupt

    def decide(self, interrupt, status="resolved", value=None):
        self.engine.closed(Verdict(interrupt.id, status, self.time, value))
        self.step()

    def signal(self, action, **details):
        refusal = self.engine.request(Signal(f"{action}-{self.time}", action, **details))
        self.step()
        return refusal

    def play(self, **nodes):
        """Finish jobs, oldest first, with what each node's function makes of its task."""
        while self.tasks:
            node, task = next(iter(self.tasks.items()))
            made = nodes.get(node, lambda _: {})(task)
            self.finish(node, Completed(made) if isinstance(made, dict) else made)
        return self.result

    @property
    def result(self):
        return report.result("run", self.plan, self.state)

    def events(self, prefix=""):
        return [entry.type for entry in self.engine.journal if entry.type.startswith(prefix)]

    def data(self, type):
        return [entry.data for entry in self.engine.journal if entry.type == type]

    def jobs(self, node):
        ended = [entry.job for entry in self.engine.journal if entry.job]
        return [job for job in (*ended, *self.state.jobs.values()) if job.node == node]

    def status(self, node):
        return self.jobs(node)[-1].status

"""The reasons for which a run cannot move to a plan. Each check raises `CannotMigrate`.

A run is refused wherever going on could repeat an effect, or complete with work left undone.
"""

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.engine import routing
from flowdrop_temporal.engine.edge_values import EdgeValues
from flowdrop_temporal.engine.migration.comparison import Comparison, carries_data
from flowdrop_temporal.engine.migration.prospects import Prospects
from flowdrop_temporal.engine.migration.report import CannotMigrate
from flowdrop_temporal.engine.state import Job, NodeResult, State
from flowdrop_temporal.engine.topology import LOOP_BACK, TRIGGER, Topology
from flowdrop_temporal.graph.manifest import initial_data
from flowdrop_temporal.graph.older_clients import NEWER_RELEASE
from flowdrop_temporal.graph.plan import PlanEdge, branch_key
from flowdrop_temporal.graph.sameness import has_same_settings

# Jobs that have not ended.


def check_open_job(plans: Comparison, job: Job) -> None:
    node_id, new = job.node, plans.new.nodes.get(job.node)
    does = "is at work" if job.status == "running" else "waits"
    if not new or (new.is_only_called and not job.parent):
        raise CannotMigrate(f"{node_id} {does}, and is gone from the new graph")
    if not plans.keeps(node_id):
        raise CannotMigrate(f"{node_id} {does}, and has another type now")
    if job.parent and plans.is_rewired(node_id):
        raise CannotMigrate(f"a call of {node_id} is under way, and its inputs are rewired")
    if job.batches and not _keeps_tools(plans, node_id):
        raise CannotMigrate(f"{node_id} is using its tools, and one of them is gone or differs")
    if new.child and job.interrupt_id:
        id = new.child.workflow_id
        had, has = (
            {k.name for k in each.plan.children[id].outputs} for each in (plans.old, plans.new)
        )
        if lacking := sorted((has - had).intersection(plans.new.used_outputs(node_id))):
            raise CannotMigrate(f"the sub-workflow of {node_id} began with no output {lacking[0]}")


def _keeps_tools(plans: Comparison, node_id: NodeId) -> bool:
    """A tool may be added, but no server of tools: a job lists those before its first call."""
    old, new = (each.plan.tools.get(node_id, []) for each in (plans.old, plans.new))
    offered = {(tool.name, tool.node): tool.parameters for tool in new}
    had = {tool.node for tool in old}
    servers = (tool.node for tool in new if tool.stands_for == "supplied")
    return all(offered.get((tool.name, tool.node)) == tool.parameters for tool in old) and all(
        id in had and plans.keeps_settings(id) for id in servers
    )


# Loops.


def check_loops(plans: Comparison, state: State) -> None:
    """Rounds tell which results are old, so a node that has had a job must stay in its loops."""
    open_nodes = {job.node for job in state.jobs.values() if not job.parent}
    for node_id in state.visited:
        # A new loop may begin at a node whose job is open, as no round of that loop is over.
        is_new_head = node_id in open_nodes and node_id not in plans.old.heads
        is_in_both = node_id in plans.old.nodes and node_id in plans.new.nodes
        if is_in_both and not plans.keeps_loops(node_id, but=node_id if is_new_head else None):
            raise CannotMigrate(f"{node_id} has had a job, and the loops around or above it differ")
    asked = [node_id for each in state.rounds.values() for node_id in each.reentries]
    for node_id in (*asked, *state.iterations):
        foreach = state.iterations.get(node_id)
        is_gone_and_done = foreach and foreach.done and node_id not in plans.new.nodes
        if not (is_gone_and_done or (plans.keeps(node_id) and plans.keeps_loops(node_id))):
            raise CannotMigrate(f"the loop at {node_id} has begun, and is gone or differs")


def check_loopbacks(plans: Comparison, before: State, after: State) -> None:
    """A loopback is followed as its source ends, which the run cannot make up for or take back."""
    if differing := _followed(plans.old, before) ^ _followed(plans.new, after):
        source = min(edge.source for edge in differing)
        raise CannotMigrate(
            f"{source} has run in this round, and its edge back to the loop differs"
        )


def _followed(graph: Topology, state: State) -> set[PlanEdge]:
    is_fresh = EdgeValues(graph, state).is_fresh
    return {k for k in graph.plan.edges if k.target_port == LOOP_BACK and is_fresh(k)}


# Jobs that have ended.


def check_result(plans: Comparison, prospects: Prospects, result: NodeResult) -> None:
    """The new plan must make sense of a result that a node of both plans has left."""
    node_id = result.node
    if not plans.keeps(node_id):
        readers = (edge.target for edge in plans.new.outgoing[node_id])
        if reader := next((id for id in readers if not prospects.is_past(id)), None):
            raise CannotMigrate(f"{node_id} has run as another type, and {reader} depends on it")
        return
    old, new = plans.old.nodes[node_id], plans.new.nodes[node_id]
    if result.failed and not plans.new.handles_errors(node_id):
        raise CannotMigrate(f"{node_id} has failed, and no edge handles that now")
    lost = {*map(branch_key, old.branches)} - {*map(branch_key, new.branches)}
    for name in routing.decision(result.outputs):
        if name in lost or (name in old.exits and name not in new.exits):
            raise CannotMigrate(f"{node_id} has taken the branch {name}, which is gone")


def check_outputs(plans: Comparison, prospects: Prospects) -> None:
    for each in plans.new.plan.outputs:
        old, has_ended = plans.old.nodes.get(each.node), not prospects.may_run(each.node)
        is_lost = old and each.port in old.hidden and each not in plans.old.plan.outputs
        if is_lost and has_ended and prospects.is_past(each.node):
            raise CannotMigrate(f"{each.node} has run, and kept no {each.port} for {each.name}")


def check_renames(plans: Comparison, prospects: Prospects, state: State) -> None:
    """Under a new id, a node that has had its effect would have it again."""
    gone = [k for k in plans.old.plan.nodes if k.id in state.latest and k.id not in plans.new.nodes]
    added = [k for k in plans.new.plan.nodes if k.id not in plans.old.nodes]
    for new in (k for k in added if (k.child or not k.pure) and prospects.may_run(k.id)):
        if old := next((each for each in gone if has_same_settings(each, new)), None):
            raise CannotMigrate(f"{new.id} would repeat what {old.id} has done: keep that id")


# Jobs that are to come.


class InputChecks:
    """Whether each node that is new or rewired, and is still to run, can get its inputs."""

    def __init__(self, plans: Comparison, prospects: Prospects, state: State) -> None:
        self._plans, self._prospects, self._state = plans, prospects, state
        self._given = initial_data(plans.new.plan.contract, state.inputs, state.message)
        self._once_given = initial_data(plans.old.plan.contract, state.inputs)

    def check_coming(self, node_id: NodeId, *, was_due: bool) -> None:
        """A node that `was_due` had a job under the old plan, which had yet to do its work."""
        plans, prospects = self._plans, self._prospects
        may_run, edges = prospects.may_run(node_id), plans.new.incoming[node_id]
        fed = {edge.target_port for edge in edges if self._may_fill(edge)}
        is_new = node_id not in plans.old.nodes
        # Without the value it would either not run, or run on its trigger with no data at all.
        is_starved = (was_due or is_new) and all(map(carries_data, edges))
        is_starved |= is_new and may_run and not fed - {"", TRIGGER}
        for edge in filter(carries_data, plans.new_edges(node_id)):
            if edge.target_port in fed:
                continue
            lack = f"{node_id} could never get {edge.target_port}, as {edge.source}"
            if may_run and prospects.values.source(edge):
                raise CannotMigrate(f"{lack} has run and kept no {edge.source_port}")
            if is_starved and self._is_left_out(edge):
                raise CannotMigrate(f"{lack} has given no value and will not run")
        if may_run:
            self._check_ports(node_id, fed | self._given.get(node_id, {}).keys())

    def check_started(self, job: Job) -> None:
        self._check_ports(job.node, set(job.inputs))

    def _check_ports(self, node_id: NodeId, filled: set[str]) -> None:
        plans, node = self._plans, self._plans.new.nodes[node_id]
        declared = {k.port: k.name for k in plans.new.plan.contract.inputs if k.node == node_id}
        for port, name in declared.items():
            if port not in filled and port in self._once_given.get(node_id, ()):
                raise CannotMigrate(f"{node_id} could never get {port}: the run has no {name}")
        wired = {edge.target_port for edge in plans.new_edges(node_id)} | declared.keys()
        for port, when_missing in node.required.items() if "input" not in filled else ():
            is_supplied = port in filled or port in node.settings or port == NEWER_RELEASE
            is_changed = port in wired or node_id not in plans.old.nodes
            if when_missing == "fail" and is_changed and not is_supplied:
                raise CannotMigrate(f"{node_id} could never get {port}, which it requires")

    def _may_fill(self, edge: PlanEdge) -> bool:
        graph, prospects = self._plans.new, self._prospects
        if prospects.may_run(edge.source):
            return True
        if not prospects.values.is_fresh(edge):
            return bool(graph.drivers[edge.source])  # another round may bring it
        result = self._state.latest[edge.source]
        return bool(routing.delivery(edge, graph.nodes[edge.source], result))

    def _is_left_out(self, edge: PlanEdge) -> bool:
        """A branch is meant to be closed at times, and a new source is judged by its own edges."""
        source = self._plans.new.nodes[edge.source]
        is_branch = branch_key(edge.source_port) in map(branch_key, source.branches)
        return edge.source in self._plans.old.nodes and not is_branch

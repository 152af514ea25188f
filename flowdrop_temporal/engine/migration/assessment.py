"""Works out the state that a run has under another plan, and changes nothing in the run.

What has ended stays ended. A job that has not started is dropped if its node is rewired, and the
node is considered again, as is each new node that the run has reached. The run never goes back: a
new node that leads only to jobs which the run has had is passed over.
"""

from dataclasses import dataclass, field, replace

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.engine.edge_values import EdgeValues
from flowdrop_temporal.engine.migration import obstacles
from flowdrop_temporal.engine.migration.comparison import Comparison, carries_data
from flowdrop_temporal.engine.migration.open_jobs import OpenJobs
from flowdrop_temporal.engine.migration.prospects import Prospects
from flowdrop_temporal.engine.state import Interrupt, Job, Round, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import PlanEdge


@dataclass(frozen=True)
class Consequences:
    """What the first execution under the new plan has to do and to announce."""

    withdrawn: list[Interrupt] = field(default_factory=list)
    cancelled: list[Job] = field(default_factory=list)  # their nodes start over
    reached: list[NodeId] = field(default_factory=list)
    passed_over: list[NodeId] = field(default_factory=list)
    asked_afresh: list[NodeId] = field(default_factory=list)


def assess(
    old: Topology, new: Topology, before: State, request_id: str = ""
) -> tuple[State, Consequences]:
    """Raises `CannotMigrate`. The state is fit to carry over only if no job is in flight."""
    plans, state = Comparison(old, new), _copy(before)
    due = _drop_unstarted(plans, state)
    for job in state.jobs.values():
        obstacles.check_open_job(plans, job)
    obstacles.check_loops(plans, state)
    _fit_to_the_graph(plans, state)
    obstacles.check_loopbacks(plans, before, state)

    jobs = OpenJobs(plans, state, request_id)
    for job in state.jobs.values():
        if job.started is not None:
            jobs.adapt(job)
    due |= {_drop(state, job) for job in jobs.starting_over}

    prospects, was_fresh = Prospects(new, state), EdgeValues(old, before).is_fresh

    def has_opened(edge: PlanEdge) -> bool:
        """An edge that stays can open, as when it now leaves a loop that has ended."""
        return prospects.values.is_fresh(edge) and not was_fresh(edge)

    changed = [
        id
        for id, edges in new.incoming.items()
        if id in due or plans.is_rewired(id) or any(map(has_opened, edges))
    ]
    behind = prospects.behind(ahead=due | set(state.held))
    live = sum(new.bit[id] for id in prospects.open)
    reached = [id for id in changed if prospects.is_reached(id)]
    passed_over = [id for id in reached if id in behind and not live & new.upstream[id]]
    state.visited |= {id: state.tick() for id in passed_over}
    state.held = [id for id in state.held if not plans.is_rewired(id)]

    prospects = Prospects(new, state)
    _check_the_rest(plans, prospects, state, [id for id in changed if id not in behind], due)
    _note_late_edges(plans, prospects, state)
    return state, Consequences(
        jobs.withdrawn,
        jobs.starting_over,
        [id for id in reached if not prospects.is_past(id)],
        passed_over,
        list(dict.fromkeys(jobs.asked_afresh)),
    )


def _copy(state: State) -> State:
    """A copy of all that an assessment changes in place."""
    return replace(
        state,
        jobs={id: replace(job) for id, job in state.jobs.items()},
        interrupts={id: replace(each) for id, each in state.interrupts.items()},
        queue=list(state.queue),
        unfed=list(state.unfed),
        visited=dict(state.visited),
        starting_over=dict(state.starting_over),
    )


def _drop_unstarted(plans: Comparison, state: State) -> set[NodeId]:
    """No event has named these jobs, so they leave no record. Return their nodes."""

    def is_outdated(node_id: NodeId) -> bool:
        if node_id not in plans.new.nodes or plans.is_rewired(node_id):
            return True
        return plans.old.plan.tools.get(node_id) != plans.new.plan.tools.get(node_id)

    unstarted = (k for k in state.jobs.values() if k.started is None)
    jobs = [k for k in unstarted if not k.parent and k.reentry is None]
    return {_drop(state, job) for job in jobs if is_outdated(job.node)}


def _drop(state: State, job: Job) -> NodeId:
    del state.jobs[job.id]
    for waiting in (state.queue, state.unfed):
        if job.id in waiting:
            waiting.remove(job.id)
    del state.visited[job.node]
    if earlier := state.latest.get(job.node):  # that is from an earlier round
        state.visited[job.node] = earlier.order
    return job.node


def _fit_to_the_graph(plans: Comparison, state: State) -> None:
    """Forget the nodes that are gone, but for their results, which tell of one that comes back."""
    nodes = plans.new.nodes
    ended = {id: result.order for id, result in state.latest.items()}
    state.visited = {id: order for id, order in (ended | state.visited).items() if id in nodes}
    state.held = [id for id in state.held if id in nodes]
    state.iterations = {id: each for id, each in state.iterations.items() if id in nodes}
    state.supplied = {id: each for id, each in state.supplied.items() if plans.keeps_settings(id)}
    state.rounds = {k.head: state.rounds.get(k.head) or Round() for k in plans.new.plan.loops}


def _check_the_rest(
    plans: Comparison, prospects: Prospects, state: State, changed: list[NodeId], due: set[NodeId]
) -> None:
    for node_id, result in state.latest.items():
        has_ended = node_id in plans.new.nodes and node_id not in prospects.open
        if has_ended and prospects.is_past(node_id):
            obstacles.check_result(plans, prospects, result)
    obstacles.check_outputs(plans, prospects)
    obstacles.check_renames(plans, prospects, state)
    inputs = obstacles.InputChecks(plans, prospects, state)
    for node_id in changed:
        if not prospects.is_past(node_id):
            inputs.check_coming(node_id, was_due=node_id in due)
    for job in state.jobs.values():
        if job.started is not None and not job.parent and plans.is_rewired(job.node):
            inputs.check_started(job)


def _note_late_edges(plans: Comparison, prospects: Prospects, state: State) -> None:
    """A trigger does not wait for data, but the source of a new edge may have a late start."""
    new = plans.new
    earlier = set(state.late_edges)
    edges = [k for k in new.plan.edges if k in earlier]
    edges += (k for id in new.nodes for k in plans.new_edges(id) if carries_data(k))
    state.late_edges = [k for k in edges if prospects.may_run(k.source)]

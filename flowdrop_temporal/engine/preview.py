"""A copy of a run that a burst carries forward over pure jobs, inside one activity.

The real engine then follows it: see `catching_up`. So a copy needs only what decisions and the next
few tasks depend on. Bulky values are left out, and the copy stops before any task that would need
one.
"""

import dataclasses
from collections.abc import Callable

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine import shared
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Iteration, Job, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import PlanNode, part_id
from flowdrop_temporal.jobs.outcomes import Calling, CallResult
from flowdrop_temporal.jobs.tasks import Outcome, Task

LEFT_BEHIND = {"flowdrop.left_behind": True}
"""What the copy holds in place of a bulky value."""

BULKY_BYTES = 20_000
MEMBER_BYTES = 10  # a guess at the size of each member of a list or an object
ITEMS_AHEAD, BYTES_AHEAD = 1000, 100_000  # how much of a `foreach`'s list goes along

LONG_BURST = 100
"""The jobs from which it is quicker to send a copy's state back than to decide them again."""


def is_burstable(node: PlanNode) -> bool:
    return node.pure and not node.task_queue and not node.at_most_once


def can_begin_a_burst(task: Task) -> bool:
    """Whether the task is pure. A call-and-wait is pure before and after its call."""
    node = task.node
    return is_burstable(node) or (node.pure_around_call and not node.task_queue)


def has_pure_work_after(engine: Engine, task: Task) -> bool:
    state, graph = engine.state, engine.topology
    if part_id(task.node.id, "model") in graph.nodes:  # an agent's step mostly leads to a model
        return False
    if task.node.takes_tools and not task.results:  # it is about to call them
        return False
    nodes = [edge.target for edge in graph.outgoing[task.node.id]]
    nodes += [state.jobs[id].node for id in state.queue[:1]]
    nodes += [loop.head for loop in graph.drivers[task.node.id]]
    return any(is_burstable(graph.nodes[node_id]) for node_id in nodes)


def light_copy(engine: Engine) -> State:
    """The state without its bulky values. It shares parts with the real one, so only send it."""
    state, nodes = engine.state, engine.topology.plan.nodes
    latest = {
        node_id: dataclasses.replace(each, outputs=_light(each.outputs))
        for node_id, each in state.latest.items()
    }
    jobs = {id: _light_job(job) for id, job in state.jobs.items()}
    return dataclasses.replace(
        state,
        inputs=_light(state.inputs),
        latest=latest,
        jobs=jobs,
        iterations={node_id: _window(each) for node_id, each in state.iterations.items()},
        shared=state.shared if any(map(shared.is_read_by, filter(is_burstable, nodes))) else {},
        judged={},
        migrations={},
        memory=None,
        tracked={},
        earlier=None,
        replies=[],
        call_results={},
        call_results_bytes=0,
        artifacts=[],
    )


class Preview:
    """Runs an engine on a light copy of the state, to find a burst's next task."""

    def __init__(self, topology: Topology, state: State, now: Callable[[], float]) -> None:
        self._engine = Engine(topology, state, now)
        lightened = (state.inputs, *(each.outputs for each in state.latest.values()))
        self._has_left_behind = any(LEFT_BEHIND in values.values() for values in lightened)
        self._partial = {head: each for head, each in state.iterations.items() if is_partial(each)}
        self._shrinking = [each for each in self._partial.values() if len(each.remaining) > 1]
        self._began, self._had_shared = state.clock, bool(state.shared)
        self._had_calls = _has_calls(state)

    @property
    def is_at_end_of_window(self) -> bool:
        """Whether this is the last chance to stop with a state that `reached` can give."""
        return any(len(each.remaining) == 1 for each in self._shrinking)

    def reached(self) -> State | None:
        """The state in which `after` gave its last task, without what the run already has.

        This is None if the copy may have changed something of which it had only a part.
        """
        state = self._engine.state
        if self._had_calls or _has_calls(state) or (state.shared and not self._had_shared):
            return None
        iterations = dict(state.iterations)
        for head, window in self._partial.items():
            # A window with no item left does not show whether a `break` has dropped later items.
            if iterations.get(head) is not window or not window.remaining:
                return None
            iterations[head] = dataclasses.replace(window, remaining=[])
        latest = {id: each for id, each in state.latest.items() if each.order > self._began}
        return dataclasses.replace(state, latest=latest, iterations=iterations)

    def after(self, task: Task, outcome: Outcome) -> Task | None:
        """The next task, if it is pure and the copy has all that it needs."""
        engine = self._engine
        engine.finish(task.job_id, outcome)
        if task.job_id in engine.state.jobs and not isinstance(outcome, Calling):
            return None  # the job waits or is retried, which only the real run can do
        if not (following := engine.next_task()) or following.results:
            return None
        if not is_burstable(following.node) or any(k.done for k in self._partial.values()):
            return None
        needs_more = self._has_left_behind and self._needs_what_is_left_behind(following)
        engine.journal.clear()
        return None if needs_more else following

    def _needs_what_is_left_behind(self, following: Task) -> bool:
        engine = self._engine
        # A `foreach` may have begun a round on the way, and collected a value that was left out.
        ended = [entry.job for entry in engine.journal if entry.job]
        values = [value for job in ended for value in job.inputs.values()]
        values += following.inputs.values()
        # A unified output and `__iterator__` hold a node's outputs, one level down.
        values += [inner for each in values if isinstance(each, dict) for inner in each.values()]
        if "__launch__" in following.inputs:
            values += engine.state.inputs.values()
        return LEFT_BEHIND in values


def _has_calls(state: State) -> bool:
    return any(job.calls or job.parent for job in state.jobs.values())


def _light_job(job: Job) -> Job:
    """The job without the results of its calls, so a copy stops before it would need them."""
    if job.calls:
        calls = {id: result and CallResult(id) for id, result in job.calls.items()}
        return dataclasses.replace(job, inputs={}, calls=calls, notes=None)
    return job if job.status == "pending" else dataclasses.replace(job, inputs={})


def _light(values: dict[str, Json]) -> dict[str, Json]:
    return {
        name: LEFT_BEHIND if name != "active_branches" and _is_bulky(value) else value
        for name, value in values.items()
    }


def _is_bulky(value: Json) -> bool:
    return _room_after(value, BULKY_BYTES) < 0


def _room_after(value: Json, room: int) -> int:
    """The room that the value leaves, or a negative number as soon as it proves too large."""
    if isinstance(value, str):
        return room - len(value)
    if isinstance(value, list | dict):
        if (room := room - MEMBER_BYTES * len(value)) < 0:
            return room
        for member in value.values() if isinstance(value, dict) else value:
            if (room := _room_after(member, room)) < 0:
                break
    return room


def _window(each: Iteration) -> Iteration:
    """The iteration with only the next items, as many as a copy takes along."""
    ahead = each.remaining[-ITEMS_AHEAD:]
    while _room_after(ahead, BYTES_AHEAD) < 0:
        ahead = ahead[len(ahead) // 2 + 1 :]
    collected = [] if _is_bulky(each.collected) else each.collected
    return dataclasses.replace(each, remaining=ahead, collected=collected)


def is_partial(each: Iteration) -> bool:
    """Whether the copy lacks items or results. The current item is in neither list."""
    return not each.done and len(each.remaining) + 1 + len(each.collected) < each.total

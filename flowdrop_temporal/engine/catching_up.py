"""How a run catches up with a burst, which has gone ahead on a copy of its state.

Mostly the engine is told each outcome, and decides as the copy did. In a long loop that would take
half of all the time. There the run *takes over* the state that the copy has reached, and works out
the events in between only if somebody reads them. Both ways give the same state and events.
"""

import pickle
from dataclasses import dataclass, replace
from functools import partial

from flowdrop_temporal.core.ids import JobId
from flowdrop_temporal.engine.journal import Stretch
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.preview import is_partial, light_copy
from flowdrop_temporal.engine.state import Job, JournalEntry, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.jobs.tasks import Outcome

_TAKEN_WHOLE = (
    *("seq", "job_count", "clock", "queue", "unfed", "visited", "held", "rounds"),
    *("starting_over", "skipped", "warnings"),
)
_MERGED = ("jobs", "latest", "iterations", "replies", "shared")
"""A copy that has changed any other field of the state is not taken over."""


@dataclass(frozen=True)
class Ran:
    """What comes back from a task. A burst adds the outcomes of the pure tasks that followed."""

    outcomes: list[Outcome]
    reached: State | None = None  # see `Preview.reached`. The last of the tasks is still running


def catch_up(engine: Engine, first: JobId, ran: Ran) -> JobId:
    """Take all outcomes but the last, and return the job to which that one belongs."""
    if ran.reached and can_take_over(sent := light_copy(engine), ran.reached):
        return _take_over(engine, first, ran.outcomes[:-1], sent, ran.reached)
    return decide_again(engine, first, ran.outcomes[:-1])


def decide_again(engine: Engine, job_id: JobId, outcomes: list[Outcome]) -> JobId:
    for outcome in outcomes:
        engine.finish(job_id, outcome)
        following = engine.next_task()
        assert following, "the preview went where the engine does not"
        job_id = following.job_id
    return job_id


def can_take_over(sent: State, reached: State) -> bool:
    return sent == replace(reached, **{k: getattr(sent, k) for k in _TAKEN_WHOLE + _MERGED})


def _take_over(
    engine: Engine, first: JobId, outcomes: list[Outcome], sent: State, reached: State
) -> JobId:
    state, now = engine.state, engine.now()
    sent.jobs[first] = state.jobs[first]  # its record needs its inputs
    # A pickle is small, and neither later jobs nor the garbage collector touch what it holds.
    beginning = pickle.dumps((sent, first, outcomes))
    [last] = {id for id, job in reached.jobs.items() if job.status == "running"} - {*engine.running}

    state.jobs = {id: _job(state.jobs.get(id), job, now) for id, job in reached.jobs.items()}
    state.latest |= reached.latest
    for head, ahead in reached.iterations.items():
        if (window := sent.iterations.get(head)) and is_partial(window):
            whole = reached.iterations[head] = state.iterations[head]
            del whole.remaining[len(whole.remaining) - (ahead.index - window.index) :]
            whole.collected += ahead.collected[len(window.collected) :]
            whole.index = ahead.index
    state.iterations = reached.iterations
    state.replies += reached.replies
    state.shared = reached.shared or state.shared
    for name in _TAKEN_WHOLE:
        setattr(state, name, getattr(reached, name))
    engine.took_over(Stretch(state.seq, partial(_events, engine.topology, beginning, now)))
    return last


def _job(ours: Job | None, theirs: Job, now: float) -> Job:
    """The run's own job, unless the copy has made or started it. Times are the run's own."""
    if ours and ours.status == theirs.status:
        return ours
    started = ours.started if ours else None
    if theirs.status == "running" and started is None:
        started = now
    return replace(theirs, created=ours.created if ours else now, started=started)


def _events(topology: Topology, beginning: bytes, now: float) -> list[JournalEntry]:
    state, first, outcomes = pickle.loads(beginning)
    decide_again(engine := Engine(topology, state, lambda: now), first, outcomes)
    return engine.journal

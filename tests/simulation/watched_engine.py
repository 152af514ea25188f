"""An engine that tells the promises of every call, and keeps a script of them.

In the script, a burst is written job by job and a continue-as-new is left out. So a plain engine
can make the same run with neither.
"""

from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Interrupt

CALLS = (
    *("next_task", "finish", "release", "request", "settle"),
    *("opened", "called", "closed", "heard", "reported", "extended", "track", "passed_on"),
)


def watched(engine, script, before, after):
    def watch(name, method):
        def call(*arguments):
            before(name, *arguments)
            told = [k.id if isinstance(k, Interrupt) else k for k in arguments]
            answer = method(*arguments)
            script.append((engine.now(), name, told, answer if name == "next_task" else None))
            after(name, answer, *arguments)
            return answer

        return call

    for name in CALLS:
        setattr(engine, name, watch(name, getattr(engine, name)))
    return engine


def replay(script, topology, state):
    """Yields the plain engine after each call, with the task that each of the two handed out."""
    time = state.started
    engine = Engine(topology, state, lambda: time)
    for time, name, arguments, task in script:  # noqa: B007 - the engine's clock reads it
        if name in ("opened", "called", "passed_on"):
            arguments = [state.interrupts[arguments[0]], *arguments[1:]]
        answer = getattr(engine, name)(*arguments)
        yield engine, task, answer if name == "next_task" else None

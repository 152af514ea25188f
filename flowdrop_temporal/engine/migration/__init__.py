"""Moves an open run to another plan of its workflow.

A move is a continue-as-new, so each execution of a run has one plan. Once no job is in flight, the
old execution works out the state that the run has under the new plan, or refuses. The new
execution announces the move, takes back the questions that differ, and starts what is now ready.

    `requests`      takes a request from its receipt to its end
    `assessment`    works out the run's new state, with `open_jobs` and `prospects`
    `obstacles`     finds the reasons to refuse
    `comparison`    tells how two plans differ
    `report`        is what callers are told
"""

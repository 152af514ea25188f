"""What a run does next: all of FlowDrop's semantics, with no I/O, no clock and no randomness.

`run_loop` drives a run. It tells the `Engine` in `machine` what has happened, asks it what to do,
and has the `host` do that. These are the engine's main methods:

    next_task()     gives a task to run now, if any. This is where signals are seen (INT-5).
    finish()        takes the outcome of a task
    request()       takes a signal to cancel, pause, resume or retry
    opened(), called(), closed()
                    note that an interrupt exists, that its job now waits, and its verdict
    settle()        updates the run's status once nothing more is known, and may end the run

The other modules, by the question that they answer:

    What is known?          `state` holds all that must survive, as plain data. `topology` indexes
                            the plan, and `journal` numbers the events.
    Which node is next?     `flow` decides, with `routing`, `edge_values` and `reachability`, and
                            for loops with `rounds` and `iteration`.
    What becomes of a job?  `jobs` takes it from the queue to its end. `calls` lets it call other
                            nodes, and `shared` gives it the state that nodes share.
    How does a job wait?    `interrupts` keeps the record, `open_wait` serves the code in
                            `jobs.waits`, and `children` signals sub-workflows.
    What do callers see?    `report` gives the result and the published form of an interrupt.
    What can a burst run?   `preview` runs ahead on a copy of the state, and the run follows by
                            `catching_up`.
    What of a run's source? `carrying` keeps the finished work of a run that this one carries on.
    What of a new file?     `migration` moves an open run to another plan.
    What of older runs?     `changes` names each changed decision, and `older_plans` updates plans.
"""

"""What a run does next: all of FlowDrop's semantics, with no I/O, no clock and no randomness.

The engine is told facts, each with its time, and is asked what to do:

    next_task()     a task to run now, if any. This is where signals are seen (INT-5).
    finish()        a task came back with an outcome
    request()       someone asked to cancel, pause or resume
    opened(), called(), closed()
                    an interrupt exists; its remote has been called; it has a verdict
    settle()        nothing more is known for now, so the run may rest or end

`flow` decides which nodes get a job, from the `wires`, the `outlook` and the loops' `rounds`.
`jobs`, `interrupts` and `machine` take jobs, their waits and the run through the tables in `state`,
and announce that in the `journal`. `report` shows the result. All that must survive is in `State`,
as plain data.
"""

"""Carrying on a run that has ended, in a new run that keeps its finished work.

The new run begins at the graph's roots like any other. Before a task starts, the run looks for the
job that its source had in the same *place*: the same node for the same time, or the same call of
the same caller. What becomes of the task depends on the kind of that job.

    effect      It has acted outside the run, or taken a callback, an event or a child's result.
                It is always kept.
    answer      A person answered it. It is kept if the node and its inputs are the same.
    repeatable  It is pure, or its failure took an error edge. It is kept if the node and its inputs
                are the same, or if a finished effect below it relied on it. So a fix to a template
                reaches the rounds of a loop that are left, and leaves the finished ones alone.
    unfinished  It runs again, with the key, the consent, the answer and the child that it had.

`ledger` sorts the source's journal into `records`, outside the run. `keeper` applies them inside
it, a page at a time, so a source of any length costs the run no more than its own jobs would.
`reach` says which nodes lie below one.
"""

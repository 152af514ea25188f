"""A line gives out the places of one limit: a key of `concurrency`, or a `rate_limit`'s count.

    run                      line
    join(ticket) ──────────► sorts it in by the time of its launch
               ◄──────────── offer, when it is first and a place is free
    give_back ─────────────► frees the place: at once, or for a rate limit after its window

A run that was terminated gives nothing back. So the line asks about a place that has been held for
a moment, and the run then starts a *guard*: a child that Temporal cancels when the run's execution
closes. The guard tells the line, which asks again, and learns that the run is gone or has continued
as new. A line asks ever more rarely while it gets no guard, and once a day while it has one.

A line that is in lasting use has a guard too, which gives a terminated line's state to a new one.

`order` has the decisions, `workflow` carries them out, and `run.places` is the side of the run.
"""

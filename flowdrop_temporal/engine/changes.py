"""The decisions that have changed since the first release, each under a name that a run records.

An execution decides by the changes that it began with, so its history replays as it ran. A run
takes on the newer ones when it continues as new, and so does a launch by an older client or
schedule. A change can be retired only when no stored history lacks it.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum

from flowdrop_temporal.engine import older_plans
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.unread_outcomes import with_unread_outcomes


class Change(StrEnum):
    """A decision that a run makes differently from the first release."""

    USED_OUTPUTS = "used-outputs"  # a task names the outputs that are wired or exported
    HISTORY_ROOM = "history-room"  # the sender of a large reply or report asks for room first
    # Children also stop if the run is terminated, or if `job_async` started them.
    STOP_CHILDREN = "stop-children"
    SECRET_MARKERS = "secret-markers"  # a masked secret is filled in again for the next node
    EVERY_ITEM = "every-item"  # a `foreach` goes on after a round that does not come back
    DEFAULT_BUDGET_FAILS = "default-budget-fails"  # a loop fails at a limit that nobody wrote
    UNREAD_OUTCOMES = "unread-outcomes"  # a child's failure that nothing reads fails its job
    SHARED_LISTS = "shared-lists"  # a list that comes round again is named, not written out
    PROMPT_WEBHOOKS = "prompt-webhooks"  # the events of prompts are posted too
    SETBACKS = "setbacks"  # a job keeps its last failure and its lost workers; a memo tells a hold
    SLEEPING_INTERRUPTS = "sleeping-interrupts"  # a local activity starts a callback's interrupt
    MAP_BATCHES = "map-batches"  # the items of a pure sub-workflow need no run each
    TAKING_OVER = "taking-over"  # a long loop takes over the state that its burst has reached


UPGRADES: dict[Change, Callable[[Plan], Plan]] = {
    Change.EVERY_ITEM: older_plans.for_every_item,
    Change.DEFAULT_BUDGET_FAILS: older_plans.with_default_budgets,
    Change.UNREAD_OUTCOMES: with_unread_outcomes,
}
"""For the changes that the compiler writes into a plan: how an older plan gets them."""


def upgraded(plan: Plan, change: Change) -> Plan:
    """The plan and its sub-workflows, as if they had been compiled after `change`."""
    if not (upgrade := UPGRADES.get(change)):
        return plan
    children = {id: upgrade(child) for id, child in plan.children.items()}
    return replace(upgrade(plan), children=children)

"""What the nodes of a random plan do: anything at all, but the same for the same task."""

import random
import zlib

from flowdrop_temporal.jobs.children import Child
from flowdrop_temporal.jobs.outcomes import Completed, Failed, Iterating, Skipped
from flowdrop_temporal.jobs.waits import Wait

BULK = list(range(5))
"""Bulky, by the limits that the simulation gives the preview."""

WAITS = ["external_call"] * 3 + ["confirmation", "event", "timer", "workflow", "workflow"]


class Nodes:
    def __init__(self, seed, trouble):
        self._seed, self._trouble = seed, trouble

    def run(self, task):
        after = task.answered.waiting.id if task.answered else f"{task.job_id}.{task.attempt}"
        dice = random.Random(zlib.crc32(f"{self._seed} {after}".encode()))
        if task.node.gate == "ask" and not task.consent:
            return Wait(f"{after}-gate", "gate", expires_in=60)
        if dice.random() < self._trouble:
            return _mishap(dice)
        if task.node.type == "foreach":
            count = dice.choice([0, 1, 2, 2, 3, 3, 7])
            return Iterating([_value(dice, task) for _ in range(count)])
        if task.node.type == "wait" and (not task.answered or dice.random() < 0.15):
            return _wait(dice, f"{after}-wait")
        return Completed(_outputs(dice, task))


def _mishap(dice):
    return dice.choice(
        [
            *[Failed("try again", "flaky", retryable=True)] * 8,
            *[Failed("no", "bad", details={"why": "not"})] * 2,
            Failed("KeyError", "exception", escaped=True),
            Skipped(),
            Completed({"v": "enough"}, stop=True),
            Completed({"v": "enough"}, stop=True),
            Completed({"state_update": {"iterationCount": 1000}}),
        ]
    )


def _wait(dice, id):
    type, child = dice.choice(WAITS), None
    if type == "timer":
        return Wait(id, type, until=1e9)
    if type == "workflow":
        child = Child(dice.choice(["await", "await", "track", "forget"]), f"child-{id}")
    return Wait(id, type, 60, dice.choice(["cancel", "resume"]), child=child)


def _outputs(dice, task):
    value = _value(dice, task)
    outputs = {"v": value}
    if task.node.reply:
        outputs["message"] = value
    if task.node.branches:
        decision = dice.choice([["Yes"]] * 5 + [["No"], ["No"], ["Yes", "No"], []])
        outputs |= {"active_branches": decision, "Yes": value, "No": value}
    if dice.random() < 0.15:
        outputs["state_update"] = {"data": {task.node.id: value}, "messages": [task.repeat]}
    return outputs


def _value(dice, task):
    """Depends on all that the node was given, so a wrong input shows in the run's result."""
    given = task.inputs, task.answered and task.answered.verdict.value
    digest = zlib.crc32(repr(given).encode())
    return dice.choice([digest, digest, *[[digest, *BULK]] * 2, {"z": digest, "a": 1.0}, None])

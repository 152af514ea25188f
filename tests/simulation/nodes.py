"""What the nodes of a random plan do: anything at all, but the same for the same task."""

import random
import zlib

from flowdrop_temporal.jobs.children import Child
from flowdrop_temporal.jobs.outcomes import Call, Calling, Completed, Failed, Iterating, Skipped
from flowdrop_temporal.jobs.votes import Panel
from flowdrop_temporal.jobs.waits import KINDS
from tests.simulation.ballots import ASKED, LAUNCHER

BULK = list(range(5))
"""Bulky, by the limits that the simulation gives the preview."""

WAITS = ["external_call"] * 3 + ["workflow"] * 3 + ["approval", "event", "timer"]
WAITS += ["temporal_activity", "temporal_workflow"]


class Nodes:
    def __init__(self, seed, plan, trouble):
        self._seed, self._trouble = seed, trouble
        self.follow(plan)

    def follow(self, plan):
        self._callable = [node.id for node in plan.nodes if node.type in ("work", "wait")]

    def run(self, task):
        after = task.answered.waiting.id if task.answered else f"{task.job_id}.{task.attempt}"
        after += "-results" * bool(task.results)
        dice = random.Random(zlib.crc32(f"{self._seed} {after}".encode()))
        if task.node.gate == "ask" and not task.consent:
            return KINDS["gate"](id=f"{after}-gate", expires_in=60)
        if dice.random() < self._trouble:
            mishap = _mishap(dice)
            # A job is skipped before its node runs, and so never after that node has made calls.
            return Completed() if task.results and isinstance(mishap, Skipped) else mishap
        if task.node.type == "foreach":
            count = dice.choice([0, 1, 2, 2, 3, 3, 7])
            return Iterating([_value(dice, task) for _ in range(count)])
        if task.node.type == "wait" and (not task.answered or dice.random() < 0.15):
            return _wait(dice, f"{after}-wait", task)
        if task.node.type == "work" and not task.results and dice.random() < 0.05:
            nodes = dice.choices(self._callable, k=dice.randint(1, 4))
            return Calling(
                [Call(f"c{n}", id, {"a": _value(dice, task)}) for n, id in enumerate(nodes)]
            )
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


def _wait(dice, id, task):
    type = dice.choice(WAITS)
    if type == "timer":
        return KINDS[type](id=id, until=dice.choice([1, 300, 3000]))
    if type == "temporal_activity":
        return KINDS[type](id=id, context={"name": id})
    details = {"expires_in": 60.0, "on_expiry": dice.choice(["cancel", "resume"])}
    if type == "approval":
        details["panel"] = Panel([*ASKED, LAUNCHER], dice.randint(1, 3), barred=[LAUNCHER])
    if type == "workflow":
        details["child"] = Child(dice.choice(["await", "await", "track", "forget"]), f"child-{id}")
        if task.answered and (earlier := task.answered.waiting.shown().child_run_id):
            details["child"] = Child("collect", earlier)
    return KINDS[type](id=id, **details)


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
    given = task.inputs, task.results, task.answered and task.answered.verdict.value
    digest = zlib.crc32(repr(given).encode())
    return dice.choice([digest, digest, *[[digest, *BULK]] * 2, {"z": digest, "a": 1.0}, None])

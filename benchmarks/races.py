"""The timed comparisons, each with the ratios that it must reach."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import agents, handwritten, ours, peers
from benchmarks.stage import ANSWER, Stage
from benchmarks.timing import Measure, milliseconds, runs_per_second
from benchmarks.work import Contender

OURS, BY_HAND, EACH = "FlowDrop", "Hand-written", "One activity per step"
STREAMING = "Hand-written, streaming"
AGENT_ROUNDS = 10


@dataclass(frozen=True)
class Goal:
    """The median of `over`, divided by that of `under`, lies between the bounds."""

    over: str
    under: str
    at_least: float = 0
    at_most: float = float("inf")


@dataclass(frozen=True)
class Race:
    title: str
    turns: int
    contenders: dict[str, tuple[Contender, object]]
    goals: list[Goal]
    measure: Measure = milliseconds
    billed: list[str] = field(default_factory=list)


def races(stage: Stage, folder: Path, other_agents: dict[str, Contender]) -> dict[str, Race]:
    def giving(output: object, contenders: dict[str, Contender]) -> dict:
        return {name: (each, output) for name, each in contenders.items()}

    short = {OURS: stage.ours(ours.chain("pure", 20)), EACH: stage.by_hand(handwritten.Chain, 20)}
    empty = {"Empty workflow": stage.by_hand(handwritten.Empty, 20)}
    url = f"{stage.remote.url}/at-once"

    def against_hand(title, turns, output, workflow, kind, argument, at_most) -> Race:
        pair = {OURS: stage.ours(workflow), BY_HAND: stage.by_hand(kind, argument)}
        goal = Goal(OURS, BY_HAND, at_most=at_most)
        return Race(title, turns, giving(output, pair), [goal], billed=list(pair))

    def of_peers(length: int) -> dict[str, Contender]:
        return {"DBOS": peers.dbos(length), "LangGraph": peers.langgraph(folder, length)}

    agent = {OURS: stage.ours(agents.one_node("increment", "effect")), **other_agents}
    stage.model.follow(agents.script("increment", AGENT_ROUNDS))

    return {
        "pure20": Race(
            "Chain of 20 pure nodes",
            41,
            giving(20, short | empty | of_peers(20)),
            [
                Goal(OURS, "Empty workflow", at_most=1.25),
                Goal(EACH, OURS, 7),
                Goal("DBOS", OURS, 1),
            ],
            billed=[OURS, "Empty workflow"],
        ),
        "throughput": Race(
            "The same from 20 clients",
            5,
            giving(20, short | empty),
            [Goal(OURS, EACH, 7)],
            runs_per_second,
        ),
        "pure200": Race(
            "Chain of 200 pure nodes",
            21,
            giving(200, {OURS: stage.ours(ours.chain("pure", 200))} | of_peers(200)),
            [Goal("DBOS", OURS, 2), Goal("LangGraph", OURS, 4)],
            billed=[OURS],
        ),
        "effects": against_hand(
            "Chain of 20 jobs with side effects",
            *(31, 20, ours.chain("effect", 20), handwritten.Chain, 20, 1.05),
        ),
        "fan": against_hand(
            "Fan-out of 100 such jobs",
            *(21, list(range(1, 101)), ours.fan_out(100), handwritten.FanOut, 100, 1.25),
        ),
        "call": against_hand(
            "Call-and-wait, answered at once",
            *(41, ANSWER, ours.call_and_wait(url), handwritten.CallAndWait, url, 2),
        ),
        "agent": Race(
            f"Agent, {AGENT_ROUNDS} rounds of model and tool",
            15,
            giving(str(AGENT_ROUNDS), agent),
            [Goal(OURS, BY_HAND, at_most=1.2), Goal(OURS, STREAMING, at_most=1.2)],
            billed=[name for name in agent if name not in (STREAMING, "LangGraph")],
        ),
        "loop": Race(
            "`foreach` over pure rounds",
            5,
            {f"{n:,}": (stage.ours(ours.loop(n)), list(range(2, n + 2))) for n in (1000, 10_000)},
            [Goal("10,000", "1,000", at_most=12)],
            billed=["1,000", "10,000"],
        ),
    }


def races_from_afar(stage: Stage) -> list[Race]:
    """Three of the races again, for a stage whose server is 20 ms away. They have no goal."""
    url = f"{stage.remote.url}/at-once"
    pairs = {
        "20 pure nodes": (ours.chain("pure", 20), "Empty workflow", handwritten.Empty, 20, 20),
        "20 jobs with side effects": (ours.chain("effect", 20), BY_HAND, handwritten.Chain, 20, 20),
        "Call-and-wait": (ours.call_and_wait(url), BY_HAND, handwritten.CallAndWait, url, ANSWER),
    }
    return [
        Race(
            f"{title}, 20 ms from the server",
            15,
            {OURS: (stage.ours(workflow), output), other: (stage.by_hand(kind, argument), output)},
            [Goal(OURS, other)],
        )
        for title, (workflow, other, kind, argument, output) in pairs.items()
    ]

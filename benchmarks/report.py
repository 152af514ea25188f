"""The results, as Markdown tables and as a chart."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.races import OURS, Goal, Race
from benchmarks.timing import Figure, milliseconds

Results = list[tuple[Race, dict[str, Figure]]]


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def times(results: Results) -> str:
    figures = [
        (race.title if index == 0 else "", name, f"{figure} {_unit(race)}")
        for race, found in results
        for index, (name, figure) in enumerate(found.items())
    ]
    ratios = [(race.title, *_judged(goal, found)) for race, found in results for goal in race.goals]
    return "\n".join(
        [
            table(["Work", "Contender", "Median (quartiles)"], figures),
            table(["Work", "Ratio", "Measured", "Goal", "Met"], ratios),
        ]
    )


def _unit(race: Race) -> str:
    return "ms" if race.measure is milliseconds else "runs/s"


def _judged(goal: Goal, figures: dict[str, Figure]) -> tuple[str, ...]:
    ratio = figures[goal.over].median / figures[goal.under].median
    if goal == Goal(goal.over, goal.under):
        return f"{goal.over} / {goal.under}", f"{ratio:.2f}", "", ""
    bound = f"at least {goal.at_least:g}" if goal.at_least else f"at most {goal.at_most:g}"
    is_met = goal.at_least <= ratio <= goal.at_most
    return f"{goal.over} / {goal.under}", f"{ratio:.2f}", bound, "yes" if is_met else "**no**"


def chart(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure as Canvas

    shown = [(r, found) for r, found in results if r.measure is milliseconds and OURS in found]
    heights = [len(found) + 0.5 for _, found in shown]
    canvas = Canvas(figsize=(8, 0.42 * sum(heights) + 0.5), layout="constrained")
    grid = canvas.subplots(len(shown), squeeze=False, height_ratios=heights)
    for axes, (race, found) in zip(grid.flat, shown, strict=True):
        figures = list(found.values())
        bars = axes.barh(
            list(found),
            [each.median for each in figures],
            xerr=[[f.median - f.low for f in figures], [f.high - f.median for f in figures]],
            color=["#2563eb" if name == OURS else "#b6bdc8" for name in found],
            error_kw={"elinewidth": 1},
        )
        axes.bar_label(bars, [f"{each.median:,.0f} ms" for each in figures], padding=6)
        axes.set_title(race.title, loc="left", fontsize=11, fontweight="bold")
        axes.set(xticks=[], xmargin=0.15, yinverted=True)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    canvas.savefig(path, dpi=100)

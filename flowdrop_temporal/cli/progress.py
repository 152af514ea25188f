"""Shows a run's events as they come: a live line for each node, or a log without a terminal."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Group
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from flowdrop_temporal.cli.model_text import ModelText
from flowdrop_temporal.cli.output import STYLES, one_line, say, stderr
from flowdrop_temporal.client.records import Delta, Event
from flowdrop_temporal.graph.plan import Plan

_NODE_STATUSES = {
    "job.started": "running",
    "job.retrying": "retrying",
    "job.completed": "completed",
    "job.failed": "failed",
    "job.skipped": "skipped",
    "job.cancelled": "cancelled",
    "interrupt.created": "waiting",
    "interrupt.resolved": "running",
}
_MARKS = {"completed": "✓", "failed": "✗", "cancelled": "■", "waiting": "…"}


class Progress:
    """The status of each node of a run, shown on standard error."""

    def __init__(self, plan: Plan, *, live: bool = True) -> None:
        self._labels = {node.id: one_line(node.label) for node in plan.nodes}
        self._statuses = dict.fromkeys(self._labels, "idle")
        self._runs = Counter[str]()
        self._spinner = Spinner("dots", style="cyan")
        self._is_shown = False
        self._text = ModelText()
        self._live = None
        if live and stderr.is_terminal:
            self._live = Live(get_renderable=self._display, console=stderr, transient=True)

    def __enter__(self) -> Self:
        self._is_shown = True
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_shown = False
        self._text.end_line()
        if self._live:
            self._live.stop()
            stderr.print(self._table())

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Hide the live table while the terminal is used for a question."""
        self._text.end_line()
        if self._live:
            self._live.stop()
        try:
            yield
        finally:
            if self._live and self._is_shown:
                self._live.start()

    def show(self, event: Event) -> None:
        node, status = event.data.get("node_id", ""), _NODE_STATUSES.get(event.type)
        if status:
            self._labels.setdefault(node, one_line(node))  # a migration may have added it
            self._statuses[node] = status
            self._runs[node] += event.type == "job.started"
        if not self._live or event.type in ("run.paused", "run.cancelled"):
            detail = event.data.get("message") or (not node and event.data.get("reason"))
            detail = detail or (event.data.get("kept") and "kept")
            about = self._labels.get(node) or event.data.get("status", "")
            line = f"  {event.type:<20}{about}{': ' * bool(about and detail)}{detail or ''}"
            self._text.end_line()
            say(
                one_line(line.rstrip()), STYLES.get(status or "", "") if status != "running" else ""
            )

    def show_text(self, delta: Delta) -> None:
        """Show a model's text, also that of a sub-workflow. A terminal has it below the table."""
        label = self._labels.get(node := delta.data["node_id"]) or one_line(node)
        (self._text.keep if self._live else self._text.log)(delta, label)

    def _display(self) -> Group:
        table = self._table()
        return Group(table, *self._text.last_lines(max(stderr.height - table.row_count - 3, 3)))

    def _table(self) -> Table:
        """A row for each node. If they do not all fit on the screen, the active ones come first."""
        nodes, room = list(self._statuses), max(stderr.height - 6, 5)
        if len(nodes) > room:
            nodes.sort(key=lambda node: self._statuses[node] in ("idle", "completed", "skipped"))
        table = Table.grid(padding=(0, 2))
        for node in nodes[:room]:
            status, runs = self._statuses[node], self._runs[node]
            style = STYLES.get(status, "dim")
            mark = self._spinner if status == "running" else Text(_MARKS.get(status, "·"), style)
            count = f"{runs} times" if runs > 1 else ""
            table.add_row(mark, Text(self._labels[node]), Text(status, style), count)
        if len(nodes) > room:
            done = sum(status == "completed" for status in self._statuses.values())
            table.add_row("", Text(f"{done} of {len(nodes)} nodes completed", "dim"))
        return table

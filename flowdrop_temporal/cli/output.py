"""What commands print. Data goes to standard output, and all else to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from flowdrop_temporal.values import Json

if TYPE_CHECKING:
    from flowdrop_temporal.engine.report import RunResult

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)

STYLES = {
    "completed": "green",
    "failed": "red",
    "cancelled": "yellow",
    "running": "cyan",
    "paused": "magenta",
    "interrupted": "magenta",
    "waiting": "magenta",
}

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    """Users' text, with whatever a terminal would obey written out as an escape."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text).replace("\r\n", "\n"))


def say(text: object, style: str = "") -> None:
    stderr.print(Text(plain(text), style), soft_wrap=True)


def show(text: object) -> None:
    print(plain(text))


def as_json(value: Json, indent: int | None = None) -> str:
    return plain(json.dumps(value, ensure_ascii=False, indent=indent, default=vars))


def show_json(value: Json) -> None:
    sys.stdout.buffer.write(f"{as_json(value, 2)}\n".encode())


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column, an id, is never cut or folded."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, heading in enumerate(headings):
        table.add_column(heading, no_wrap=position == 0, overflow="fold")
    for row in rows:
        cells = ["" if cell is None else plain(cell) for cell in row]
        table.add_row(*(Text(cell, STYLES.get(cell, "")) for cell in cells))
    stdout.print(table, width=None if stdout.is_terminal else 10_000, crop=False)


def show_result(result: "RunResult") -> None:
    """The replies and the declared outputs; with neither, the outputs of the last job."""
    for warning in result.metadata.get("warnings", ()):
        say(f"warning: {warning}", "yellow")
    for reply in result.replies:
        show(reply if isinstance(reply, str) else as_json(reply))
    values = result.outputs
    if not (values or result.replies) and result.results and result.status == "completed":
        values = dict([[*result.results.items()][-1]])
    for name, value in values.items():
        show(f"{name}: {value if isinstance(value, str) else as_json(value)}")

    facts = result.metadata
    line = f"Run {result.execution_id}: {result.status}"
    if "execution_time" in facts:
        line += f" after {facts['execution_time']:.2f} s"
    if error := facts.get("error"):
        line += f". {error['node_id'] or 'Cause'}: {error['message']}"
    elif facts.get("reason"):
        line += f" ({facts['reason']})"
    say(line, STYLES.get(result.status, ""))
